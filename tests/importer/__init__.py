"""The importer: reading graphs, and running them."""
