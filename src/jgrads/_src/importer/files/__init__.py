"""Readers of SavedModels, frozen graphs and checkpoints. They need no TensorFlow."""
