"""The ops of tensor lists, and of TF1's `TensorArray`s, whose `flow` holds the list here."""

from typing import Any, NamedTuple

import jax
import numpy as np

from jgrads._src.arguments import checks
from jgrads._src.arguments.errors import NotStatic
from jgrads._src.importer.model import Node
from jgrads._src.importer.running import slices
from jgrads._src.importer.running.run import Run, plumbing
from jgrads._src.staging import lists
from jgrads._src.staging.values import (
    Shape,
    TensorList,
    array,
    is_static,
    scalar,
    sizes,
    static,
)


class _Created(NamedTuple):
    handle: None
    flow: TensorList


def _shape(value: Any) -> Shape:
    """An `element_shape` input. A scalar stands for an unknown rank."""
    return tuple(static(value, "the elements' shape")) if np.ndim(value) else None


def _dtype(dtype: Any) -> Any:
    return dtype if isinstance(dtype, str) else jax.dtypes.canonicalize_dtype(dtype)


def _new(node: Node, shape: Any, length: Any = 0, items: Any = ()) -> TensorList:
    dtype = node.attrs["element_dtype"]
    if dtype == "string":
        raise TypeError("it makes a list of strings, and JAX has no strings")
    return TensorList(items, length, _dtype(dtype), _shape(shape))


def _new_array(node: Node, size: Any) -> _Created:
    dtype, shape = _dtype(node.attrs["dtype"]), node.attrs.get("element_shape")
    grows = node.attrs.get("dynamic_size", False)
    return _Created(None, TensorList((), lists.checked_length(size), dtype, shape, grows))


def _rest(node: Node) -> Shape:
    shape = node.attrs.get("element_shape_except0")
    return None if shape is None else (-1, *shape)


_OPS: dict[str, Any] = {
    "EmptyTensorList": lambda n, shape, _most: _new(n, shape),
    "TensorListReserve": lambda n, shape, count: _new(n, shape, lists.checked_length(count)),
    "TensorListFromTensor": lambda n, x, shape: _new(n, shape, x.shape[0], array(x)),
    "TensorListScatter": lambda n, x, ids, shape: lists.scattered(_new(n, shape), ids, x, True),
    "TensorListScatterV2": lambda n, x, ids, shape, count: lists.scattered(
        _new(n, shape, max(lists.checked_length(count), 0)), ids, x, True
    ),
    "TensorListScatterIntoExistingList": lambda n, xs, x, ids: lists.scattered(xs, ids, x, True),
    "TensorListSplit": lambda n, x, shape, lengths: lists.split(_new(n, shape), x, lengths),
    "TensorListGetItem": lambda n, xs, i, shape: lists.read(xs, scalar(i), _shape(shape)),
    "TensorListSetItem": lambda n, xs, i, x: lists.written(
        xs, scalar(i), x, n.attrs.get("resize_if_index_out_of_bounds", False)
    ),
    "TensorListPushBack": lambda n, xs, x: lists.pushed(xs, x),
    "TensorListPopBack": lambda n, xs, shape: lists.popped(xs, _shape(shape)),
    "TensorListResize": lambda n, xs, count: lists.resized(xs, lists.checked_length(count)),
    "TensorListStack": lambda n, xs, shape: lists.stacked(xs, _shape(shape)),
    "TensorListGather": lambda n, xs, ids, shape: lists.gathered(xs, ids, _shape(shape)),
    "TensorListConcat": lambda n, xs: lists.concatenated(xs, n.attrs.get("element_shape")),
    "TensorListConcatV2": lambda n, xs, shape, lengths: lists.concatenated(
        xs, _shape(shape), static(lengths, "`leading_dims`")
    ),
    "TensorListLength": lambda n, xs: lists.length_of(xs),
    "TensorListElementShape": lambda n, xs: sizes(
        -1 if (shape := lists.known_shape(xs)) is None else shape
    ),
    "TensorArrayV3": _new_array,
    "TensorArrayReadV3": lambda n, _, i, xs: lists.read(xs, scalar(i)),
    "TensorArrayWriteV3": lambda n, _, i, x, xs: lists.written(xs, scalar(i), x, xs.grows),
    "TensorArrayGatherV3": lambda n, _, ids, xs: lists.gathered(
        xs, ids, n.attrs.get("element_shape")
    ),
    "TensorArrayScatterV3": lambda n, _, ids, x, xs: lists.scattered(xs, ids, x, xs.grows),
    "TensorArrayConcatV3": lambda n, _, xs: lists.concatenated(xs, _rest(n)),
    "TensorArraySplitV3": lambda n, _, x, lengths, xs: lists.split(xs, x, lengths),
    "TensorArraySizeV3": lambda n, _, xs: lists.length_of(xs),
}


@plumbing(*_OPS)
def _list_op(run: Run, node: Node, inputs: list[Any]) -> Any:
    is_saved_in_scan = node.op == "TensorListPushBack" and checks.is_traced(inputs[0].length)
    if is_saved_in_scan and any(map(is_static, slices.entries(run, inputs[1]))):
        raise NotStatic("it saves an index that is partly static, which only unrolling keeps so")
    return _OPS[node.op](node, *map(run.read, inputs))
