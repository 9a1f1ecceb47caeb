"""Turns a stream of audio into scores and events."""
