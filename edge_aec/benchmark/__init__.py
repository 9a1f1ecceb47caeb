"""What `edge-aec bench` measures on the machine that it runs on."""
