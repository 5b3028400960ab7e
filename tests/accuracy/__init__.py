"""The sweep of unary and special ops against mpmath. `python -m tests.accuracy` writes its page."""
