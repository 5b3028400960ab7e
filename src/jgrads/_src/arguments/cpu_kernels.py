"""The switch that says which kernels a program gets on CPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, get_args

import jax

from jgrads._src.arguments import checks
from jgrads._src.arguments.errors import errors_from

Kind = Literal["native", "tuned", "plain"]

chosen = jax.make_user_context("native")  # a part of `jit`'s key, so a change makes it trace again


@contextmanager
def cpu_kernels(kind: Kind) -> Iterator[None]:
    """Within this, ops and their gradients get the kernels of one `kind` on CPU.

    - "native", the default, is jgrads' own machine code where `jgrads[cpu]` is installed and has a
      kernel, and "tuned" elsewhere.
    - "tuned" is XLA's ops, arranged to be fast on CPU. `jax.export` never gets more than this.
    - "plain" is XLA's own op for each job, as on GPU and TPU. Converters such as TFLite's need it,
      to find a convolution or a pool in the program.

    Results differ only by rounding. This works as a decorator too.

    >>> import jax, jax.numpy as jnp, jgrads
    >>> x, w = jnp.ones((1, 8, 8, 4)), jnp.ones((3, 3, 4, 1))
    >>> blur = jax.jit(lambda x: jgrads.nn.depthwise_conv2d(x, w, [1, 1, 1, 1], "SAME"))
    >>> with jgrads.cpu_kernels("plain"):
    ...     "stablehlo.convolution" in blur.lower(x).as_text()
    True
    """
    with errors_from("cpu_kernels"):
        checks.choice("kind", kind, get_args(Kind))
    with chosen(kind):
        yield
