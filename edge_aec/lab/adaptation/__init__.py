"""Training without a recipe: a linear classifier for each sound, on the frozen bundled network."""
