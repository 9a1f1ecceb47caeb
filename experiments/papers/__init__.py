"""Reruns the tables of both papers. docs/papers.md has the method and the results."""
