"""Translates the traced ONNX graph into an int8 TFLite file that TFLite Micro runs too."""
