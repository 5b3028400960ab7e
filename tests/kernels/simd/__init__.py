"""The native kernels, and their runtime."""
