"""Finds what TensorFlow spells out in many nodes, such as a norm, and runs it as one fused op."""
