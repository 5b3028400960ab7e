"""Runnable examples. Start one with `python -m examples.<name>` from the repository root."""
