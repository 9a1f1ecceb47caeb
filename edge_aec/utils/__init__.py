"""Files, TOML and URLs."""
