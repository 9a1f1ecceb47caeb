"""Turns a checkpoint into self-describing int8 model files."""
