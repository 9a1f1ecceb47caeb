name: edge-aec
version: "0.4.0"
slug: edge_aec
description: Hears alarms, doorbells, barks and other household sounds
arch: [aarch64, amd64]
startup: application
audio: true
services: ["mqtt:need"]
options:
  name: Home
  microphone: true
  cameras: []
  labels: []
schema:
  name: str
  microphone: bool
  cameras:
    - name: str
      url: password
  labels: [str]
