"""Where a model comes from: its files, or a live object of TensorFlow."""
