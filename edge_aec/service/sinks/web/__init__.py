"""The live page, its API, and the health and metrics endpoints."""
