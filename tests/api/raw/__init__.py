"""The adapters that run the nodes of a graph, and the binding of nodes to ops."""
