"""Reads labelled data: manifests, published data sets and splits."""
