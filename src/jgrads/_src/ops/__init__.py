"""The ops, a file per family: each forward function with its gradient under it."""
