"""Loads Keras weights into a module that was written by hand."""
