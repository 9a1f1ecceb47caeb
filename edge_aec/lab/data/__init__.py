"""Training data: manifests, prepared takes, targets and mixed scenes. No torch."""
