"""Ops in composition, compiled as users compile them."""
