"""Measures a model and sets its thresholds, through the code that listens. No torch."""
