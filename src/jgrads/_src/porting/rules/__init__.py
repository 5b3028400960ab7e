"""The rewrites. Each takes a node as it was read, and that node with its children rewritten."""
