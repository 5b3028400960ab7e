"""Keras's files and live models, read without Keras."""
