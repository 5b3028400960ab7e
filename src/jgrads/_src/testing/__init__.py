"""The code behind `jgrads.testing`. It knows no op."""
