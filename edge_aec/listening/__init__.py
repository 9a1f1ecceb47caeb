"""Joins a source to the runtime."""
