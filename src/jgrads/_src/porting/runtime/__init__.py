"""What ported code calls, as `jgrads.porting`. It needs no libcst."""
