"""A diary from recordings: when each was made, and its way into the history."""
