"""The receivers of events."""
