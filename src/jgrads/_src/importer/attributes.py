"""Refuses a node with an attribute that nothing reads, since that could change its result.

Such an attribute is mistyped, or comes from a newer TensorFlow.
"""

from jgrads._src.importer import calls
from jgrads._src.importer.model import Node
from jgrads._src.importer.running.plumbing import PLUMBING

_OF_INPUTS = """
    Index N PARAMS_RAGGED_RANK R RAGGED_RANK Rtype S SrcT T TArgs TI TInput T_threshold Ta Targmax
    Taxis Tb Tblock_shape Tcomplex Tcond Tcrops Tdim Tidx Tin Tindex Tindices Tk Tlabels Tlen
    Tmultiples Tnumsegments Toutput_types Tpaddings Tparams Tperm Treal Tseed Tsegmentids Tshape
    Tshift Tsplits Tvalues U num_args num_host_args num_row_partition_tensors shape_dtype shape_type
"""
"""These state the dtypes and the counts of the inputs, which the inputs themselves show."""

_HINTS = """
    circular_buffer_size debug_ops_spec debug_urls device_name gated_grpc io_index io_of_node
    is_input layout mesh op_name output_slot sharding tensor_debug_mode tensor_name tfdbg_context_id
    tfdbg_run_id unspecified_dims use_cudnn_on_gpu use_locking
"""
"""These are for devices and debuggers."""

_OF_PLUMBING = """
    Tout bad_indices_policy batch_dims begin_mask body branches clear_after_read cond dtype dtypes
    dynamic_size element_dtype element_shape element_shape_except0 ellipsis_mask else_branch end
    end_mask first_n frame_name identical_element_shapes is_constant message new_axis_mask
    num_elements out_type output_shapes output_stream output_types parallel_iterations
    resize_if_index_out_of_bounds shape shrink_axis_mask summarize tensor_array_name then_branch
    validate_indices validate_shape value
"""
"""Those of the ops that `running/` handles itself."""

_HARMLESS = frozenset((_OF_INPUTS + _HINTS).split())
_OWN = frozenset(_OF_PLUMBING.split())
_MAY_BE_OF_INPUTS = ("Tout", "dtype", "index_type")
_WITH_SUCH = (
    "Fill",
    "ImageProjectiveTransform",
    "RandomPoisson",
    "RandomUniformInt",
    "Stateless",
    "Parameterized",
)
"""In these ops, those names state an input's dtype. In others they would choose the output's."""


def unknown_attributes(node: Node) -> list[str]:
    function = calls.function_of(node.op)
    if node.op in PLUMBING:
        is_checked = not node.op.startswith(("_", "Var"))  # a variable's only say where it lives
        known = _OWN if is_checked else {*node.attrs}
    elif function is None:
        return []
    else:
        known = calls.attribute_names(function)
        known |= {*_MAY_BE_OF_INPUTS} if node.op.startswith(_WITH_SUCH) else set()
    return [k for k in node.attrs if k not in known and k not in _HARMLESS and k[:1] != "_"]


def check_attributes(node: Node) -> None:
    if unknown := unknown_attributes(node):
        raise ValueError(
            f"node {node.name!r} ({node.op}) has the attribute {unknown[0]!r}, which is unknown "
            "and could change its result. It is mistyped, or comes from a newer TensorFlow. "
            "Correct the graph, or supply the op as a JAX function, with `ops={op: function}`"
        )
