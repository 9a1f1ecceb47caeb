blueprint:
  name: Flash the lights on an alarm
  description: >-
    Flashes while edge-aec hears an alarm, and ten times at the least. That includes an alarm which
    was heard while the broker or Home Assistant was down. It is not a certified safety device.
  domain: automation
  input:
    sounds:
      name: The Sound entity of each microphone
      selector:
        entity: {multiple: true, filter: {domain: event, integration: mqtt}}
    sensors:
      name: Their Smoke alarm, Fire alarm and Carbon monoxide alarm sensors
      selector:
        entity: {multiple: true, filter: {domain: binary_sensor, device_class: sound}}
    lights:
      name: Lights
      selector:
        target: {entity: {domain: light}}

mode: single
max_exceeded: silent
variables:
  sensors: !input sensors
triggers:
  - {trigger: state, entity_id: !input sensors, to: "on"}
  - {trigger: state, entity_id: !input sounds, not_from: unavailable, id: heard}
conditions:
  - >-
    {{ trigger.id != 'heard' or (trigger.from_state and trigger.to_state and
       trigger.to_state.attributes.get('event_type') in ['smoke_alarm', 'fire_alarm', 'co_alarm']) }}
actions:
  - repeat:
      sequence:
        - {action: light.turn_off, target: !input lights, continue_on_error: true}
        - delay: 0.7
        - action: light.turn_on
          target: !input lights
          data: {brightness_pct: 100}
          continue_on_error: true
        - delay: 0.7
      until: "{{ repeat.index >= 10 and not sensors | select('is_state', 'on') | list }}"
