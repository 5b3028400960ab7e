"""Private implementation. Nothing under here is public API."""
