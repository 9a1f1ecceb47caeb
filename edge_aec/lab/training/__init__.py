"""Trains the network from a recipe."""
