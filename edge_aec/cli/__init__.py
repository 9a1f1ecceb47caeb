"""The command line. Each command has `configure` and `run`, and imports inside `run`."""
