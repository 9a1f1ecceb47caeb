blueprint:
  name: Flash the lights on the doorbell
  description: Flashes three times when edge-aec hears the door, and leaves each light as it was.
  domain: automation
  input:
    sensors:
      name: Doorbell and Knock sensors
      selector:
        entity: {multiple: true, filter: {domain: binary_sensor, device_class: sound}}
    lights:
      name: Lights
      selector:
        target: {entity: {domain: light}}

mode: single
max_exceeded: silent
triggers:
  - {trigger: state, entity_id: !input sensors, to: "on"}
actions:
  - repeat:
      count: 6
      sequence:
        - {action: light.toggle, target: !input lights, continue_on_error: true}
        - delay: 0.7
