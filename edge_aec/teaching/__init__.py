"""Adds a home's own sounds to a model from a few examples, without torch."""
