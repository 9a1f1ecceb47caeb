blueprint:
  name: Flash the lights for what edge-aec hears
  description: >-
    Flashes while a smoke, fire or carbon monoxide alarm sounds, ten times at the least, and three
    times for the door. Then it puts each light back as it was. Choose "Run actions" to try it.
    This is not a certified safety device.
  domain: automation
  input:
    lights:
      name: Lights
      selector:
        entity: {multiple: true, filter: {domain: light}}
    more:
      name: More choices
      collapsed: true
      input:
        microphones:
          name: Microphones and cameras
          description: Leave this empty for all of them, including those that you add later.
          default: []
          selector:
            device: {multiple: true, filter: {integration: mqtt, model: edge-aec}}
        sounds:
          name: Sounds
          description: Type the label of any other.
          default: [smoke_alarm, fire_alarm, co_alarm, doorbell, knock]
          selector:
            select:
              multiple: true
              custom_value: true
              options: [alarm, smoke_alarm, fire_alarm, co_alarm, doorbell, knock, shatter,
                        baby_cry, telephone]
        prefix:
          name: The prefix of edge-aec's topics
          default: edge-aec
          selector:
            text:

# One run at a time, or one would take another's flash for how the lights were.
mode: queued
max: 3
max_exceeded: silent
trigger_variables:
  prefix: !input prefix

triggers:
  - {trigger: mqtt, topic: "{{ prefix }}/+/+/heard", qos: 1}

variables:
  chosen_lights: !input lights
  microphones: !input microphones
  sounds: !input sounds
  lights: "{{ expand(chosen_lights) | map(attribute='entity_id') | list }}"
  sound: "{{ trigger.payload_json | default({'label': '', 'path': []}) }}"
  is_alarm: "{{ 'alarm' in sound.path }}"
  scene_id: "edge_aec_{{ this.entity_id | slugify }}"

conditions:
  - "{{ sound.label in sounds and not sound.get('stale') }}"
  - "{{ is_alarm or not this.attributes.get('current') }}"  # only an alarm may wait its turn
  - >-
    {% set identifier = ('mqtt', (['edge_aec'] + trigger.topic.split('/')[-3:-1]) | join('.')) %}
    {{ not microphones or microphones | map('device_attr', 'identifiers') | select
       | select('contains', identifier) | list | count > 0 }}

actions:
  - action: scene.create
    data: {scene_id: "{{ scene_id }}_before", snapshot_entities: "{{ lights }}"}
  # A light that is off tells its brightness only once it is on.
  - {action: light.turn_on, target: {entity_id: "{{ lights }}"}, continue_on_error: true}
  - delay: 0.7
  - action: scene.create
    data: {scene_id: "{{ scene_id }}_lit", snapshot_entities: "{{ lights }}"}
  - repeat:
      sequence:
        - {action: light.turn_off, target: {entity_id: "{{ lights }}"}, continue_on_error: true}
        - delay: 0.5
        - action: light.turn_on
          target: {entity_id: "{{ lights }}"}
          data: {brightness_pct: 100}
          continue_on_error: true
        - delay: 0.5
      until: >-
        {% set all = namespace(sounding=false) %}
        {% for sensor in states.binary_sensor | selectattr('state', 'eq', 'on') if is_alarm
           and sensor.attributes.get('device_class') in ['smoke', 'carbon_monoxide']
           and is_device_attr(sensor.entity_id, 'model', 'edge-aec')
           and (not microphones or device_id(sensor.entity_id) in microphones) %}
          {% set all.sounding = true %}
        {% endfor %}
        {{ repeat.index >= (10 if is_alarm else 3) and not all.sounding }}
  - repeat:
      for_each: [lit, before]
      sequence:
        - action: scene.turn_on
          target: {entity_id: "scene.{{ scene_id }}_{{ repeat.item }}"}
          continue_on_error: true
        - delay: 0.7  # for the lights to report it
