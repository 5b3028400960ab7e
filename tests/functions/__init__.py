"""Tables of calls to `jgrads.nn` and `jgrads.math`, for `tests/test_nn_and_math.py`."""
