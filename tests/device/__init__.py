"""Holds an accelerator's results to the CPU's."""
