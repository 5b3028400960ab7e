"""Programs that write generated source files."""
