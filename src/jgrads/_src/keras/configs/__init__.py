"""Reads the configs of every Keras into one spelling, and gives each layer its arrays."""
