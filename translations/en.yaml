# What Home Assistant shows beside the add-on's options.
configuration:
  name:
    name: Name
    description: Where the microphone is. Changing it later makes new devices.
  microphone:
    name: Microphone
    description: Listen to the input that is chosen under Audio.
  cameras:
    name: Cameras
    description: Streams to listen to. Each becomes a device.
    fields:
      name:
        name: Name
      url:
        name: Address
        description: For example, rtsp://user:password@camera.local/stream
      labels:
        name: Sounds
        description: The sounds to report at this camera, if they differ from the others'.
      verify:
        name: Check the certificate
        description: It is checked unless you set this to false.
  labels:
    name: Sounds
    description: >-
      The sounds to report, such as smoke_alarm or bark. Leave it empty for the usual ones, or
      write default among them to add to those.
  history:
    name: History
    description: Keep the time and name of each event. This stores no audio.
  clips:
    name: Audio clips
    description: The sounds whose audio the history keeps, to play on the page.
  broker:
    name: Another broker
    description: As mqtt://user:password@host. Leave it empty for the Mosquitto add-on.
  frigate_url:
    name: Frigate's address
    description: For the Frigate add-on, http://ccab4aaf-frigate:5000
  frigate_verify:
    name: Check Frigate's certificate
    description: It is checked unless you set this to false.
  frigate_cameras:
    name: Frigate's cameras
    description: The restreamed cameras to listen to, by their names in Frigate.
  frigate_events:
    name: Sounds for Frigate to record
    description: >-
      Each creates an event on the camera that heard it. Write default for alarms, the door,
      breaking glass and a baby's cry.
