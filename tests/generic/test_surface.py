"""What holds for every op alike: its signature, dtypes and errors."""

import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from jgrads import raw_ops
from jgrads._src.arguments.registry import exported
from tests.support.harness import cast
from tests.support.peers import tf
from tests.support.records import (
    BAD,
    CASES,
    FAMILIES,
    FIRST_CASES,
    GENERATORS,
    NAIVE,
    TESTED_IN,
    ids,
)

IN_TENSORFLOW = [case for case in FIRST_CASES if hasattr(tf.raw_ops, case.op)]


def test_every_op_is_exported_and_has_its_records_in_its_familys_file():
    assert set(raw_ops.__all__) == set(exported())
    for name, op in exported().items():
        assert getattr(raw_ops, name) is op.function and op.function.__name__ == name
        if op.is_composed:  # its cases are in tests/api/raw/
            continue
        family = FAMILIES[op.family.rpartition(".")[2]]
        if name in TESTED_IN:
            tests = ast.parse((Path(family.__file__).parent / TESTED_IN[name]).read_text("utf-8"))
            assert name in {
                node.attr for node in ast.walk(tests) if isinstance(node, ast.Attribute)
            }
        else:
            assert name in {case.op for case in family.CASES}
            assert name in family.NAIVE and name in family.GENERATORS
    assert {case.op for case in CASES} == set(vars(NAIVE)) == set(GENERATORS)


def test_what_a_case_traces_is_annotated_as_a_tensor():
    for case in CASES:
        if case.op in exported() and not case.through:
            assert set(case.inputs) <= set(exported()[case.op].arrays), case.op


def plain(default):
    if isinstance(default, tf.DType):
        return default.as_numpy_dtype
    return list(default) if isinstance(default, tuple) else default


@pytest.mark.parametrize("case", IN_TENSORFLOW, ids=ids(IN_TENSORFLOW))
def test_signature_is_tensorflows(case):
    """Only keyword-only parameters may be added."""
    ours, theirs = (
        [
            (p.name, plain(p.default))
            for p in inspect.signature(getattr(ops, case.op)).parameters.values()
            if p.kind is not p.KEYWORD_ONLY
        ]
        for ops in (raw_ops, tf.raw_ops)
    )
    assert ours == theirs
    op_def_registry = pytest.importorskip("tensorflow.python.framework.op_def_registry")
    definition, op = op_def_registry.get(case.op), exported()[case.op]
    outputs = tuple(output.name for output in definition.output_arg)
    assert op.outputs == (outputs if len(outputs) > 1 else ())
    assert set(op.arrays) <= {name for name, _ in theirs} - {attr.name for attr in definition.attr}


@pytest.mark.sample(0.5)
@pytest.mark.parametrize("case", IN_TENSORFLOW, ids=ids(IN_TENSORFLOW))
def test_takes_every_dtype_that_tensorflow_takes(case):
    op_def_registry = pytest.importorskip("tensorflow.python.framework.op_def_registry")
    definition = op_def_registry.get(case.op)
    names = [a.name for a in definition.input_arg if a.type_attr == "T" and a.name in case.inputs]
    allowed = [t for a in definition.attr if a.name == "T" for t in a.allowed_values.list.type]
    dtypes = [t for t in map(tf.as_dtype, allowed) if t.is_numeric and not t.is_quantized]
    keeps_dtype = definition.output_arg[0].type_attr == "T" and not case.through
    with jax.enable_x64(True):
        for dtype in (t.as_numpy_dtype for t in dtypes):
            retyped = jax.tree.map(
                lambda x, dtype=dtype: jax.ShapeDtypeStruct(x.shape, dtype),
                {name: case.inputs[name] for name in names},
            )
            inputs = (cast(case.inputs, dtype) if dtype == np.float64 else case.inputs) | retyped
            first = jax.tree.leaves(jax.eval_shape(lambda i: case.call(raw_ops, i), inputs))[0]
            assert first.dtype == dtype or not keeps_dtype


@pytest.mark.parametrize("bad", BAD, ids=ids(BAD))
def test_bad_input(bad):
    """The error is the same eagerly and inside `jit`."""

    def call():
        return getattr(raw_ops, bad.op)(**bad.arguments)

    for run in (call, jax.jit(call)):
        with pytest.raises(bad.error, match=re.escape(f"{bad.op}: `{bad.argument}` must ")) as e:
            run()
        assert all(words in str(e.value) for words in (", got ", *bad.says)), e.value


def test_import_has_no_side_effects():
    program = """
import sys, jax
before = dict(jax.config.values)
import jgrads
assert {k: v for k, v in jax.config.values.items() if k in before} == before
assert not {"tensorflow", "flax", "torch"} & set(sys.modules)
jax.config.update("jax_num_cpu_devices", 3)  # refused once a backend has started
"""
    subprocess.run([sys.executable, "-c", program], check=True)
