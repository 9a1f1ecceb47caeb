"""Taught sounds: their stored format, scorer and enrolment."""
