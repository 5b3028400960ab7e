"""Tests of what reads Keras's models and files."""
