"""Array code on channels-last operands. It knows nothing of `custom_vjp` or of validation."""
