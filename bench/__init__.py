"""Benchmarks and the measurements behind the model card. See docs/speed.md."""
