"""Turns a graph into the few nodes, in order, that a call needs."""
