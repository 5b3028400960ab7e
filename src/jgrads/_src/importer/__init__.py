"""TensorFlow graphs: reading them, preparing them and running them on jgrads ops."""
