"""Random numbers from a seed, as TensorFlow draws them on a CPU."""
