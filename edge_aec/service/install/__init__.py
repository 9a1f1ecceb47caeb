"""What `setup` writes and starts."""
