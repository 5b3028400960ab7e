"""Opens the containers that Keras writes, and gives their configs and arrays as plain data."""
