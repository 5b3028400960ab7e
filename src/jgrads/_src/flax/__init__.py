"""The code behind `jgrads.flax`. Nothing outside this package imports Flax."""
