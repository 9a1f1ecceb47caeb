"""The history: events and times of listening in SQLite, and reports of them."""
