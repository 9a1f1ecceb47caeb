"""The diary: events and times of listening in SQLite, and reports of them."""
