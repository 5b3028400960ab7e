"""Every op and friendly function exports with a symbolic batch size, and then serializes."""

import functools
import itertools
from dataclasses import replace

import jax
import jax.numpy as jnp
import pytest
from jax import export

import jgrads
from jgrads import raw_ops
from tests.api.records import COMPOSED
from tests.support.harness import assert_close, is_inexact, quick_jit
from tests.support.records import CASES

# The attributes whose first entry is the batch size.
SHAPES = ("input_sizes", "orig_input_shape", "output_shape")


def value_and_gradient(case, leaves):
    """The cotangents are the outputs, so that their shapes follow the inputs'."""

    def value(xs):
        given = iter(xs)
        merged = [next(given) if is_inexact(x) else x for x in leaves]
        inputs = jax.tree.structure(case.inputs).unflatten(merged)
        outputs = jax.tree.leaves(case.call(raw_ops, inputs))
        return list(filter(is_inexact, outputs)), outputs

    ys, pullback, outputs = jax.vjp(value, list(filter(is_inexact, leaves)), has_aux=True)
    return outputs, pullback(ys)


def resized(case, batched, size):
    """The case and its arrays' types, with `size` on the first axis of the `batched` arrays."""
    sizes = {k: [size, *v[1:]] for k, v in case.attrs.items() if k in SHAPES and len(v) > 2}
    specs = [
        jax.ShapeDtypeStruct((size, *x.shape[1:]) if i in batched else x.shape, jnp.result_type(x))
        for i, x in enumerate(jax.tree.leaves(case.inputs))
    ]
    return replace(case, attrs=case.attrs | sizes), specs


def takes(case, batched, size):
    case, specs = resized(case, batched, size)
    inputs = jax.tree.structure(case.inputs).unflatten(specs)
    try:
        jax.eval_shape(functools.partial(case.call, raw_ops), inputs)
    except (TypeError, ValueError):
        return False
    return True


def batches(case):
    """Each set of arrays that can share a batch, as calls with a larger one show. Largest first."""
    named = enumerate(jax.tree.leaves_with_path(case.inputs))
    sizes = {i: len(x) for i, (path, x) in named if x.ndim and "filter" not in path[0].key}
    for size in filter(None, dict.fromkeys(sizes.values())):
        alike = [i for i in sizes if sizes[i] == size]
        for count in range(len(alike), 0, -1):
            for batched in itertools.combinations(alike, count):
                if takes(case, batched, size + 7):
                    yield batched, size


BY_OP = {}
for case in (*CASES, *COMPOSED):
    if any(x.ndim for x in jax.tree.leaves(case.inputs)):
        BY_OP.setdefault(case.op, []).append(case)
del BY_OP["Range"]  # its arguments are all static
ON_THE_HOST = "nn.ctc_beam_search_decoder"


def exported(op):
    """The first case of `op` that has a batch, and its export for a batch of any size."""
    case, (batched, size) = next((c, batch) for c in BY_OP[op] for batch in batches(c))
    # A call that needs a certain size, as TopK of a vector does, must be promised it.
    constraints = [] if takes(case, batched, 1) else [f"b >= {size}"]
    symbolic, specs = resized(case, batched, *export.symbolic_shape("b", constraints=constraints))
    with jgrads.traced_checks(False):
        return case, export.export(jax.jit(functools.partial(value_and_gradient, symbolic)))(specs)


@pytest.mark.sample(0.025)
@pytest.mark.parametrize("op", [op for op in BY_OP if op != ON_THE_HOST])
def test_a_symbolic_batch_gives_the_same_numbers(op):
    case, program = exported(op)
    restored, leaves = export.deserialize(program.serialize()), jax.tree.leaves(case.inputs)
    expected = quick_jit(functools.partial(value_and_gradient, case))(leaves)
    assert_close(quick_jit(restored.call)(leaves), expected)


def test_a_beam_search_says_why_it_cannot_be_exported():
    with pytest.raises(ValueError, match=r"`inputs` must have a fixed shape, .* on the host"):
        exported(ON_THE_HOST)
