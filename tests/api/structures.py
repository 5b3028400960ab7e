"""Where the functions on shapes and nested structures are tested."""

NEST = "flatten pack_sequence_as map_structure assert_same_structure is_nested".split()
TESTED_IN = {"broadcast_static_shape": "test_tensor_shape.py"}
TESTED_IN |= {
    f"debugging.{name}": "test_nest.py"
    for name in ("assert_proper_iterable", "assert_same_float_dtype", "is_numeric_tensor")
}
TESTED_IN |= {f"nest.{name}": "test_nest.py" for name in NEST}
