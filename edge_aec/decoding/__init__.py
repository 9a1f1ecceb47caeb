"""Turns scores into events: the decoder and the alarm patterns."""
