"""Home Assistant's sensors and controls, over MQTT."""
