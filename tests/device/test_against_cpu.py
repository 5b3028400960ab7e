"""JAX's default device gives what the CPU does, compiled with default options.

On a machine with only a CPU, the kernels that accelerators get take the device's part.
"""

import jax
import pytest

from tests.networks.layers import SHAPE, network, parameters
from tests.networks.test_networks import COUNT, assert_same_gradient, drawn
from tests.support.case import normal
from tests.support.harness import Probe, assert_orders
from tests.support.records import FIRST_CASES, ids

IS_ACCELERATOR = jax.default_backend() != "cpu"


def on_both(function, example, request):
    """`function`, compiled for the CPU and for the device."""

    def compiled_for(device):
        # With arrays that are on no device, a CPU's program is the one that other tests compile.
        with jax.default_device(device):
            program = jax.jit(function).lower(*example).compile()
        return lambda *arguments: jax.device_get(program(*jax.device_put(arguments, device)))

    on_cpu = compiled_for(jax.devices("cpu")[0])
    if not IS_ACCELERATOR:
        request.getfixturevalue("as_accelerator")
    return on_cpu, compiled_for(jax.devices()[0])


@pytest.mark.sample(1 if IS_ACCELERATOR else 0.006)
@pytest.mark.parametrize("case", FIRST_CASES, ids=ids(FIRST_CASES))
def test_an_op(case, request):
    probe = Probe(case)
    on_cpu, on_device = on_both(lambda *a: probe.jgrads(*a, orders=2), probe.arguments, request)
    assert_orders(on_device(*probe.arguments), on_cpu(*probe.arguments), "against the CPU")


@pytest.mark.sample(0.1 if IS_ACCELERATOR else 0)
@pytest.mark.parametrize("seed", range(COUNT))
def test_a_network(seed, request):
    example = normal(*SHAPE), parameters(0)
    on_cpu, on_device = on_both(network(drawn(seed)), example, request)
    assert_same_gradient(on_device, on_cpu)
