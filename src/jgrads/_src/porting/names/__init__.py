"""What each dotted name of TensorFlow becomes."""
