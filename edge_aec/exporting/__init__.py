"""Turns a checkpoint into one self-describing int8 ONNX file."""
