"""One Python file as a tree, and what is known of the names and values in it."""
