"""The model file, its metadata and the backends that run it."""
