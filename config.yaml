# The Home Assistant add-on. The Supervisor builds it from this file's folder alone, so that has to
# be the folder with the package in it.
name: edge-aec
version: "0.4.0"
slug: edge_aec
description: Hears alarms, doorbells, barks and other household sounds
arch: [aarch64, amd64]
startup: services  # it listens while Home Assistant is still starting
timeout: 20  # seconds to deliver what it holds when it is stopped
audio: true
services: ["mqtt:want"]
ingress: true
ingress_port: 8099
panel_icon: mdi:ear-hearing
watchdog: http://[HOST]:8099/watchdog
options:
  name: Home
  microphone: true
  cameras: []
  labels: []
  history: true
  clips: []
  frigate_cameras: []
  frigate_events: []
schema:
  name: str(1,)
  microphone: bool
  cameras:
    - name: str(1,)
      url: password
      labels: ["str?"]
      verify: bool?
  labels: [str]
  history: bool
  clips: [str]
  broker: password?
  frigate_url: password?
  frigate_verify: bool?
  frigate_cameras: ["match(^[a-zA-Z0-9_-]+$)"]
  frigate_events: [str]
