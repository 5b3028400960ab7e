"""What the recurrent layers share: their weights, the loop over time, masks, dropout and states."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax
from jax.typing import DTypeLike

from jgrads._src.arguments import checks, errors, sharding
from jgrads._src.arguments.dtypes import BOOL, REAL, Tensor, accumulator, operands, widen
from jgrads._src.flax import activations
from jgrads._src.flax.activations import Activation
from jgrads._src.flax.initializers import Initializer
from jgrads._src.flax.layer import Layer, check_features, named, read
from jgrads._src.flax.randomness import Stochastic, check_rate

Array = jax.Array
States = tuple[Array, ...]
Step = Callable[[Array, States], States]
"""Makes the new states, the output first, from one step's projected input and the old states."""


class RecurrentState(nnx.Variable):
    """What a stateful recurrent layer carries from one call to the next."""


class Recurrent(Layer, Stochastic):
    """The kernels have one block of `units` columns for each gate. Time is axis 0 inside."""

    _gates: ClassVar[int]
    _state_count: ClassVar[int] = 1
    bias: nnx.Variable | None

    @named
    def __init__(
        self,
        in_features: int,
        units: int,
        activation: Activation = "tanh",
        use_bias: bool = True,
        kernel_initializer: Initializer = "glorot_uniform",
        recurrent_initializer: Initializer = "orthogonal",
        bias_initializer: Initializer = "zeros",
        *,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        zero_output_for_mask: bool = False,
        stateful: bool = False,
        batch_size: int | None = None,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        name: str | None = None,
        rngs: nnx.Rngs,
    ) -> None:
        super().__init__(dtype, param_dtype, name, rngs)
        self.in_features = checks.integer("in_features", in_features, least=1)
        self.units = checks.integer("units", units, least=1)
        self.activation = activations.check(activation)
        self.dropout = check_rate("dropout", dropout)
        self.recurrent_dropout = check_rate("recurrent_dropout", recurrent_dropout)
        self.return_sequences = checks.flag("return_sequences", return_sequences)
        self.return_state = checks.flag("return_state", return_state)
        self.go_backwards = checks.flag("go_backwards", go_backwards)
        self.zero_output_for_mask = checks.flag("zero_output_for_mask", zero_output_for_mask)

        window, width = self._window(), self._gates * self.units
        self.kernel = self._weight(
            "kernel_initializer", kernel_initializer, (*window, self.in_features, width), rngs
        )
        self.recurrent_kernel = self._weight(
            "recurrent_initializer", recurrent_initializer, (*window, self.units, width), rngs
        )
        self.bias = self._optional_weight(
            "use_bias", use_bias, "bias_initializer", bias_initializer, self._bias_shape(), rngs
        )
        self.states = nnx.data(None)
        if checks.flag("stateful", stateful):
            if batch_size is None or window:
                need = "be given for a stateful layer, which must not be convolutional"
                raise errors.value_error("batch_size", need, batch_size)
            shape = (self._state_count, checks.integer("batch_size", batch_size, least=1), units)
            self.states = RecurrentState(jnp.zeros(shape, accumulator(self.param_dtype)))
        self._take_stream(rngs, bool(dropout or recurrent_dropout))

    def _window(self) -> tuple[int, ...]:
        """The axes that a convolutional layer's kernels have before their two channel axes."""
        return ()

    def _bias_shape(self) -> tuple[int, ...]:
        return (self._gates * self.units,)

    def _step(self, like: Array, dropped: Array | None) -> Step:
        """`dropped` has the recurrent dropout's factors, for each gate."""
        raise NotImplementedError

    def _product(self, x: Array, kernel: Array, recurrent: bool) -> Array:
        if not sharding.can_collapse(x):
            return x @ kernel
        # As one matrix, the steps need no copy in the kernel's gradient.
        return (lax.collapse(x, 0, x.ndim - 1) @ kernel).reshape(*x.shape[:-1], kernel.shape[1])

    def _project(self, x: Array, kernel: Array, dropped: Array | None, recurrent: bool) -> Array:
        """x @ kernel. `dropped` holds dropout factors for `x`: one set, or one for each gate."""
        if dropped is None:
            return self._product(x, kernel, recurrent)
        blocks = zip(dropped, jnp.split(kernel, len(dropped), -1), strict=True)
        parts = [self._product(x * jnp.broadcast_to(d, x.shape), k, recurrent) for d, k in blocks]
        return jnp.concatenate(parts, -1)

    def _drive(self, x: Array, dropped: Array | None) -> Array:
        """What the inputs add to the gates, for all steps at once."""
        drive = self._project(x, read(self.kernel, x.dtype), dropped, recurrent=False)
        if self.bias is None:
            return drive
        on_inputs = jnp.atleast_2d(read(self.bias, x.dtype))[0]
        return drive + jnp.broadcast_to(on_inputs, drive.shape)

    def _run(
        self, x: Array, states: States, mask: Array | None, training: bool, zero: bool
    ) -> tuple[Array, States]:
        """Every step's output, and the last states. `zero` has masked steps put out zeros."""
        on_inputs = on_state = None
        if training and self.dropout:
            # Keras draws for each gate apart if there is recurrent dropout too.
            sets = self._gates if self.recurrent_dropout else 1
            on_inputs = self._dropout_factors(self.dropout, (sets, *x.shape[1:]), x)
        if training and self.recurrent_dropout:
            shape = (self._gates, *states[0].shape)
            on_state = self._dropout_factors(self.recurrent_dropout, shape, x)
        step = self._step(x, on_state)

        if mask is None:

            def advance(states: States, drive: Array) -> tuple[States, Array]:
                new = step(drive, states)
                return new, new[0]

            states, outputs = lax.scan(advance, states, self._drive(x, on_inputs))
            return outputs, states

        def skip_or_advance(carry: tuple[States, Array], now: States) -> tuple[Any, Array]:
            (states, output), (drive, keep) = carry, now
            new = step(drive, states)
            output = jnp.where(keep, new[0], 0 if zero else output)
            kept = tuple(jnp.where(keep, a, b) for a, b in zip(new, states, strict=True))
            return (kept, output), output

        # Padding may hold NaN, which must stay out of the kernel's gradient.
        keep = lax.expand_dims(mask, range(2, x.ndim))
        steps = self._drive(jnp.where(keep, x, 0), on_inputs), keep
        (states, _), outputs = lax.scan(skip_or_advance, (states, jnp.zeros_like(states[0])), steps)
        return outputs, states

    def _state_shape(self, x: Array) -> tuple[int, ...]:
        return (x.shape[0], self.units)

    def _initial_states(self, x: Array, given: Tensor | Sequence[Tensor] | None) -> States:
        shape = self._state_shape(x)
        # A loop's carry must be sharded as the batch is, from the start.
        zeros = jnp.zeros_like(lax.slice(x, (0,) * x.ndim, (shape[0], *[1] * (x.ndim - 1)))[:, 0])
        zeros = jnp.broadcast_to(zeros, shape)
        if given is None:
            if self.states is None:
                return (zeros,) * self._state_count
            if (size := self.states.shape[1]) != shape[0]:
                need = f"have the batch size of the stateful layer, {size}"
                raise errors.value_error("inputs", need, f"shape {x.shape}")
            return tuple(state + zeros for state in read(self.states, x.dtype))
        listed: Any = given if isinstance(given, list | tuple) else [given]
        if len(listed) != self._state_count:
            raise errors.value_error("initial_state", f"be {self._state_count} arrays", len(listed))
        states = tuple(operands(REAL, initial_state=one)[0].astype(x.dtype) for one in listed)
        for state in states:
            checks.shape("initial_state", state, shape, "batch, units")
        return tuple(state + zeros for state in states)

    def reset_state(self) -> None:
        """Sets the states of a stateful layer to zero."""
        if self.states is not None:
            self.states.set_value(jnp.zeros_like(self.states[...]))

    @named
    def __call__(
        self,
        inputs: Tensor,
        initial_state: Tensor | Sequence[Tensor] | None = None,
        mask: Tensor | None = None,
        training: bool | None = None,
        *,
        zero_output_for_mask: bool | None = None,
    ) -> Any:
        """`inputs` is (batch, steps, in_features), and `mask` is a bool (batch, steps).

        Where `mask` is False, the states stay as they are and the last output is repeated, or
        with `zero_output_for_mask` the output is 0. `training` overrides the mode for this call.
        """
        x = self._input(inputs)
        checks.rank("inputs", x, 3 + len(self._window()))
        check_features(x, -1, self.in_features)
        if x.shape[1] == 0:
            raise errors.value_error("inputs", "have at least one step", f"shape {x.shape}")
        # Half precision is rounded once, at the end, so that errors do not build up over time.
        dtype, x = x.dtype, widen(x)
        states, order = self._initial_states(x, initial_state), -1 if self.go_backwards else 1
        keep = None
        if mask is not None:
            (keep,) = operands(BOOL, mask=mask)
            checks.shape("mask", keep, x.shape[:2], "batch, steps")
            keep = keep.T[::order]
        zero = self.zero_output_for_mask if zero_output_for_mask is None else zero_output_for_mask
        outputs, states = self._run(
            x.swapaxes(0, 1)[::order], states, keep, self._is_training(training), zero
        )
        if self.states is not None:
            self.states.set_value(lax.stop_gradient(jnp.stack(states)).astype(self.states.dtype))
        y = (outputs.swapaxes(0, 1) if self.return_sequences else outputs[-1]).astype(dtype)
        return (y, *(state.astype(dtype) for state in states)) if self.return_state else y
