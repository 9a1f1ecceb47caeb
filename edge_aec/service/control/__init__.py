"""The local socket through which `test`, `setup` and `doctor` reach a running daemon."""
