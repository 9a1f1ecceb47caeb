"""Speed, memory and soak benchmarks. See docs/speed.md."""
