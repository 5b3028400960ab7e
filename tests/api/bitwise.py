"""Calls of the functions of `jgrads.bitwise`."""

import numpy as np

from tests.api.call import call
from tests.support.case import Bad

BITS, SHIFTS = np.int8([[-128, -5, 0], [7, 127, -1]]), np.int8([3, -2, 9])

RENAMED = [
    *(
        call(f"bitwise.{name}", x=BITS.view(dtype), y=SHIFTS.view(dtype))
        for name in ("bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift")
        for dtype in (np.int8, np.uint8)
    ),
    call("bitwise.left_shift", x=BITS, y=1),
    call("bitwise.invert", x=BITS),
]
BAD = [
    Bad("bitwise.invert", {"x": 1.5}, "x", ("integer",), TypeError),
    Bad("bitwise.bitwise_or", {"x": BITS, "y": np.int16([1])}, "y", ("int8",), TypeError),
]
