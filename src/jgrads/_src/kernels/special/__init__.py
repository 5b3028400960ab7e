"""Special functions, in float32 or float64, on operands of one shape.

Many derivatives are forward-mode derivatives of these formulas, so each is written to stay accurate
when differentiated: no branch ends in a cancellation that only its value survives. Reverse mode
never sees them, so what the unused side of a `where` holds does not matter.
"""
