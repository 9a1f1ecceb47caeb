# Makes this repository one that Home Assistant's add-on store can list. The add-on is config.yaml.
name: edge-aec
