blueprint:
  name: Tell a phone what edge-aec hears
  description: >-
    Sends a notification for alarms, the door, breaking glass and a baby's cry. One for an alarm, or
    for a microphone that has stopped hearing, is critical. Choose "Run actions" to send a test.
    This is not a certified safety device.
  domain: automation
  input:
    phone:
      name: Phone
      selector:
        device: {filter: {integration: mobile_app}}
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
          description: Each includes the sounds below it. Type the label of any other.
          default: [alarm, low_battery, doorbell, knock, shatter, baby_cry]
          selector:
            select:
              multiple: true
              custom_value: true
              options: [alarm, smoke_alarm, co_alarm, low_battery, doorbell, knock, shatter,
                        baby_cry, bark, scream, running_water]
        patience:
          name: How long a microphone may be deaf
          default: 60
          selector:
            number: {min: 0, max: 1800, unit_of_measurement: s}
        prefix:
          name: The prefix of edge-aec's topics
          default: edge-aec
          selector:
            text:

mode: parallel  # a push that hangs must not hold up an alarm
max: 50
trace:
  stored_traces: 100  # most are of the check below
trigger_variables:
  prefix: !input prefix

triggers:
  - {trigger: mqtt, topic: "{{ prefix }}/+/+/heard", qos: 1, id: heard}
  # No state trigger can name entities that do not exist yet, and MQTT is silent if the broker is.
  - {trigger: time_pattern, seconds: /15, id: check}
  - {trigger: homeassistant, event: start, id: start}

variables:
  microphones: !input microphones
  sounds: !input sounds
  patience: !input patience
  # Each has a `tag`, so that a later one about the same thing replaces it on the phone.
  notifications: >-
    {% set all = namespace(found=[], seen=[]) %}
    {% set cause = trigger.id if trigger.id is defined else 'test' %}
    {% if cause == 'heard' %}
      {% set sound = trigger.payload_json %}
      {% if sound.path | select('in', sounds) | list and not sound.get('repeat') %}
        {% set identifier = ('mqtt', (['edge_aec'] + trigger.topic.split('/')[-3:-1]) | join('.')) %}
        {% set device = namespace(id=none) %}
        {% for id in states.event | map(attribute='entity_id') | map('device_id') | select
           if identifier in device_attr(id, 'identifiers') %}
          {% set device.id = id %}
        {% endfor %}
        {% if not microphones or device.id in microphones %}
          {% set name = sound.get('name', sound.label) %}
          {% set place = device_name(device.id) if device.id else sound.source %}
          {% set moment = (as_datetime(sound.time) if sound.get('time') else now()) | as_local %}
          {% set day = '' if moment.date() == now().date() else moment.strftime(' on %-d %B') %}
          {% set is_alarm = 'alarm' in sound.path %}
          {% set all.found = [{
            'title': name,
            'message': name ~ ' in ' ~ place ~ moment.strftime(', %H:%M') ~ day,
            'tag': identifier[1] ~ '.' ~ ('alarm' if is_alarm else sound.label),
            'is_kind_of_alarm': is_alarm and sound.label != 'alarm',
            'critical': is_alarm}] %}
        {% endif %}
      {% endif %}
    {% elif cause == 'test' %}
      {% set all.found = [{
        'title': 'Test',
        'message': 'Test from edge-aec. An alarm will arrive like this',
        'tag': 'edge_aec.test',
        'critical': true}] %}
    {% else %}
      {% set tick = as_timestamp(now()) // 15 * 15 %}
      {% for sensor in states.binary_sensor | selectattr('state', 'in', ['on', 'unavailable'])
         if sensor.attributes.get('device_class') == 'problem'
         and (sensor.state == 'unavailable' or sensor.attributes.get('deaf'))
         and is_device_attr(sensor.entity_id, 'model', 'edge-aec') %}
        {% set id = device_id(sensor.entity_id) %}
        {% set overdue = tick - as_timestamp(sensor.last_changed) - patience %}
        {% set is_due = overdue >= 0 and (cause == 'start' or overdue % 3600 < 15) %}
        {% if id not in all.seen and is_due and (not microphones or id in microphones) %}
          {% set why = sensor.attributes.get('cause') or 'edge-aec or its broker does not answer' %}
          {% set all.found = all.found + [{
            'title': 'Not listening',
            'message': 'Nothing can be heard in ' ~ device_name(id) ~ ': ' ~ why,
            'tag': 'edge_aec.deaf.' ~ id,
            'critical': overdue < 3600}] %}
        {% endif %}
        {% set all.seen = all.seen + [id] %}
      {% endfor %}
    {% endif %}
    {{ all.found }}

conditions:
  - "{{ notifications | count > 0 }}"

actions:
  # Alarm starts together with the kind of alarm, whose words should be the ones that stay.
  - delay: "{{ 1 if notifications[0].get('is_kind_of_alarm') else 0 }}"
  - repeat:
      for_each: "{{ notifications }}"
      sequence:
        - domain: mobile_app
          type: notify
          device_id: !input phone
          continue_on_error: true
          title: "{{ repeat.item.title }}"
          message: "{{ repeat.item.message }}"
          # `ttl`, `priority` and `channel` are for Android, and `push` is for iOS.
          data: >-
            {{ dict(tag=repeat.item.tag, ttl=0, priority='high', **(
              {'channel': 'alarm_stream',
               'push': {'interruption-level': 'critical',
                        'sound': {'name': 'default', 'critical': 1, 'volume': 1.0}}}
              if repeat.item.critical else {'channel': 'edge-aec'})) }}
