"""Runs prepared nodes: variables, lists, branches and loops are here, and ops are called."""
