"""The models that label audio for the student."""
