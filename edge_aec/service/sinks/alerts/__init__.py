"""Alerts: the few events that someone should be told of, and who is told."""
