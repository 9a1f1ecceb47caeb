"""All that makes and scores a model. Nothing that runs on the device imports it."""
