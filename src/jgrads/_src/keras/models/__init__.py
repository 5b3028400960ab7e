"""One description of a model, the module that runs it, and the printer that writes it down."""
