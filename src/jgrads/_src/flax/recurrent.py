"""The recurrent layers. `recurrence.py` holds what they share."""

from collections.abc import Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from flax import nnx

from jgrads._src.api.nn.convolution import convolution
from jgrads._src.arguments import checks, errors, sharding
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import Tensor
from jgrads._src.flax import activations
from jgrads._src.flax.activations import Activation
from jgrads._src.flax.layer import named, read
from jgrads._src.flax.recurrence import Recurrent, States, Step
from jgrads._src.ops.lstm import plain_recurrence

Array = jax.Array


class SimpleRNN(Recurrent):
    """h = activation(x @ kernel + h @ recurrent_kernel + bias), as `keras.layers.SimpleRNN`.

    `kernel` is (in_features, units), `recurrent_kernel` (units, units) and `bias` (units,).

    >>> import jax.numpy as jnp
    >>> from flax import nnx
    >>> from jgrads.flax import SimpleRNN
    >>> SimpleRNN(3, 4, return_sequences=True, rngs=nnx.Rngs(0))(jnp.ones((2, 5, 3))).shape
    (2, 5, 4)
    """

    _gates = 1

    def _step(self, like: Array, dropped: Array | None) -> Step:
        kernel = read(self.recurrent_kernel, like.dtype)

        def step(drive: Array, states: States) -> States:
            z = drive + self._project(states[0], kernel, dropped, recurrent=True)
            return (activations.apply(self.activation, z),)

        return step


class GRU(Recurrent):
    """A gated recurrent unit, as `keras.layers.GRU`. `options` are those of `SimpleRNN`.

    The kernels have 3 · units columns, for the update gate, the reset gate and the candidate. With
    `reset_after`, the reset gate scales the state after the recurrent kernel, and `bias` has two
    rows: one for the inputs and one for the state. Otherwise it scales it before.

    >>> import jax.numpy as jnp
    >>> from flax import nnx
    >>> from jgrads.flax import GRU
    >>> layer = GRU(3, 4, rngs=nnx.Rngs(0))
    >>> layer(jnp.ones((2, 5, 3))).shape, layer.bias.shape
    ((2, 4), (2, 12))
    """

    _gates = 3

    @named
    def __init__(
        self,
        in_features: int,
        units: int,
        activation: Activation = "tanh",
        recurrent_activation: Activation = "sigmoid",
        *,
        reset_after: bool = True,
        **options: Any,
    ) -> None:
        self.reset_after = checks.flag("reset_after", reset_after)
        super().__init__(in_features, units, activation, **options)
        self.recurrent_activation = activations.check(recurrent_activation)

    def _bias_shape(self) -> tuple[int, ...]:
        return (2, 3 * self.units) if self.reset_after else (3 * self.units,)

    def _step(self, like: Array, dropped: Array | None) -> Step:
        kernel, cut = read(self.recurrent_kernel, like.dtype), 2 * self.units
        on_gates, on_candidate = kernel[:, :cut], kernel[:, cut:]
        for_gates, for_candidate = (None, None) if dropped is None else (dropped[:2], dropped[2:])
        bias = 0 if self.bias is None or not self.reset_after else read(self.bias, like.dtype)[1:]

        def gates(z: Array) -> list[Array]:
            return [activations.apply(self.recurrent_activation, g) for g in jnp.split(z, 2, -1)]

        def step(drive: Array, states: States) -> States:
            (h,) = states
            if self.reset_after:
                z = self._project(h, kernel, dropped, recurrent=True) + bias
                update, reset = gates(drive[:, :cut] + z[:, :cut])
                carried = reset * z[:, cut:]
            else:
                z = self._project(h, on_gates, for_gates, recurrent=True)
                update, reset = gates(drive[:, :cut] + z)
                carried = self._project(reset * h, on_candidate, for_candidate, recurrent=True)
            candidate = activations.apply(self.activation, drive[:, cut:] + carried)
            return (update * h + (1 - update) * candidate,)

        return step


class _LongShortTerm(Recurrent):
    _gates = 4
    _state_count = 2

    @named
    def __init__(
        self,
        in_features: int,
        units: int,
        activation: Activation = "tanh",
        recurrent_activation: Activation = "sigmoid",
        *,
        unit_forget_bias: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(in_features, units, activation, **options)
        self.recurrent_activation = activations.check(recurrent_activation)
        if checks.flag("unit_forget_bias", unit_forget_bias) and self.bias is not None:
            self.bias.set_value(jnp.asarray(self.bias[...]).at[self.units : 2 * self.units].set(1))

    def _step(self, like: Array, dropped: Array | None) -> Step:
        kernel = read(self.recurrent_kernel, like.dtype)

        def step(drive: Array, states: States) -> States:
            h, c = states
            i, f, new, o = jnp.split(drive + self._project(h, kernel, dropped, True), 4, -1)
            i, f, o = (activations.apply(self.recurrent_activation, z) for z in (i, f, o))
            c = f * c + i * activations.apply(self.activation, new)
            return o * activations.apply(self.activation, c), c

        return step


class LSTM(_LongShortTerm):
    """A long short-term memory, as `keras.layers.LSTM`. `options` are those of `SimpleRNN`.

    The kernels and the bias have 4 · units columns, for the input gate, the forget gate, the
    candidate and the output gate. Its two states are the output and the cell.

    >>> import jax.numpy as jnp
    >>> from flax import nnx
    >>> from jgrads.flax import LSTM
    >>> layer = LSTM(3, 4, return_sequences=True, return_state=True, rngs=nnx.Rngs(0))
    >>> [y.shape for y in layer(jnp.ones((2, 5, 3)))]
    [(2, 5, 4), (2, 4), (2, 4)]
    """

    def _run(
        self, x: Array, states: States, mask: Array | None, training: bool, zero: bool
    ) -> tuple[Array, States]:
        """The plain case has a rule that takes the kernel's gradient outside the loop."""
        usual = (self.activation, self.recurrent_activation) == ("tanh", "sigmoid")
        if not usual or (training and self.recurrent_dropout):
            return super()._run(x, states, mask, training, zero)
        if mask is not None:  # padding may hold NaN, which must stay out of the kernel's gradient
            x = jnp.where(mask[..., None], x, 0)
        if training and self.dropout:
            x = x * self._dropout_factors(self.dropout, (1, *x.shape[1:]), x)
        kernel = read(self.recurrent_kernel, x.dtype)
        keep = [] if mask is None else [mask.astype(x.dtype)]
        operands = self._drive(x, None), states[1], states[0], kernel, *keep
        _, cells, outputs = sharding.call(plain_recurrence, operands, {})
        states = outputs[-1], cells[-1]
        if mask is not None:  # before the first step that counts, there is no output to repeat
            shown = mask if zero else jax.lax.cummax(keep[0]) > 0
            outputs = jnp.where(shown[..., None], outputs, 0)
        return outputs, states


class _ConvLSTM(_LongShortTerm):
    _axes: ClassVar[int]

    @named
    def __init__(
        self,
        in_features: int,
        filters: int,
        kernel_size: Ints,
        strides: Ints = 1,
        padding: str = "valid",
        *,
        dilation_rate: Ints = 1,
        **options: Any,
    ) -> None:
        def per_axis(argument: str, value: Ints) -> tuple[int, ...]:
            sizes = checks.integers(argument, value, 1, self._axes, least=1)
            return (sizes * self._axes)[: self._axes]

        self.kernel_size = per_axis("kernel_size", kernel_size)
        self.strides = per_axis("strides", strides)
        self.dilation_rate = per_axis("dilation_rate", dilation_rate)
        self.padding = checks.choice("padding", padding, ("valid", "same"))
        super().__init__(in_features, filters, **options)

    def _window(self) -> tuple[int, ...]:
        return self.kernel_size

    def _product(self, x: Array, kernel: Array, recurrent: bool) -> Array:
        if recurrent:
            return convolution(x, kernel, padding="SAME")
        frames = jax.lax.collapse(x, 0, 2)
        y = convolution(
            frames, kernel, self.strides, self.padding.upper(), None, self.dilation_rate
        )
        return y.reshape(*x.shape[:2], *y.shape[1:])

    def _state_shape(self, x: Array) -> tuple[int, ...]:
        drive = jax.eval_shape(lambda: self._product(x, read(self.kernel, x.dtype), False))
        return (x.shape[0], *drive.shape[2:-1], self.units)


class ConvLSTM2D(_ConvLSTM):
    """An `LSTM` whose two products are convolutions, as `keras.layers.ConvLSTM2D`.

    Inputs are (batch, steps, height, width, in_features). `kernel` is (height, width, in_features,
    4 · filters), and `recurrent_kernel` has `filters` in place of `in_features`.

    >>> import jax.numpy as jnp
    >>> from flax import nnx
    >>> from jgrads.flax import ConvLSTM2D
    >>> ConvLSTM2D(1, 4, 3, rngs=nnx.Rngs(0))(jnp.ones((2, 5, 8, 8, 1))).shape
    (2, 6, 6, 4)
    """

    _axes = 2


class ConvLSTM1D(_ConvLSTM):
    """`ConvLSTM2D` for inputs of (batch, steps, width, in_features)."""

    _axes = 1


class ConvLSTM3D(_ConvLSTM):
    """`ConvLSTM2D` for inputs of (batch, steps, depth, height, width, in_features)."""

    _axes = 3


class Bidirectional(nnx.Module):
    """Runs two recurrent layers in opposite directions, as `keras.layers.Bidirectional`.

    `merge_mode` is "concat", "sum", "mul", "ave", or None for both outputs. States go in and come
    out with those of `forward_layer` first. In a sequence that it returns, masked steps are 0,
    unless `zero_output_for_mask` is False.

    >>> import jax.numpy as jnp
    >>> from flax import nnx
    >>> from jgrads.flax import GRU, Bidirectional
    >>> rngs = nnx.Rngs(0)
    >>> layer = Bidirectional(GRU(3, 4, rngs=rngs), GRU(3, 4, go_backwards=True, rngs=rngs))
    >>> layer(jnp.ones((2, 5, 3))).shape
    (2, 8)
    """

    @named
    def __init__(
        self,
        forward_layer: Recurrent,
        backward_layer: Recurrent,
        merge_mode: str | None = "concat",
        *,
        zero_output_for_mask: bool = True,
        name: str | None = None,
    ) -> None:
        for argument, layer in (
            ("forward_layer", forward_layer),
            ("backward_layer", backward_layer),
        ):
            if not isinstance(layer, Recurrent):
                need = "be a recurrent layer of `jgrads.flax`"
                raise errors.type_error(argument, need, type(layer).__name__)
        if forward_layer.go_backwards == backward_layer.go_backwards:
            need = "have the opposite `go_backwards` to `forward_layer`"
            raise errors.value_error("backward_layer", need, backward_layer.go_backwards)
        for setting in ("return_sequences", "return_state"):
            if (got := getattr(backward_layer, setting)) != getattr(forward_layer, setting):
                need = f"have the `{setting}` of `forward_layer`"
                raise errors.value_error("backward_layer", need, got)
        self.forward_layer, self.backward_layer = forward_layer, backward_layer
        modes = ("concat", "sum", "mul", "ave")
        self.merge_mode = merge_mode and checks.choice("merge_mode", merge_mode, modes)
        self.zero_output_for_mask = checks.flag("zero_output_for_mask", zero_output_for_mask)
        self.name = name

    def reset_state(self) -> None:
        """Sets the states of stateful layers to zero."""
        self.forward_layer.reset_state()
        self.backward_layer.reset_state()

    def __call__(
        self,
        inputs: Tensor,
        initial_state: Sequence[Tensor] | None = None,
        mask: Tensor | None = None,
        training: bool | None = None,
    ) -> Any:
        first, second = self.forward_layer, self.backward_layer
        starts: Any = (None, None)
        if initial_state is not None:
            starts = initial_state[: first._state_count], initial_state[first._state_count :]
        zero = self.zero_output_for_mask and first.return_sequences
        results = [
            layer(inputs, start, mask, training, zero_output_for_mask=zero)
            for layer, start in zip((first, second), starts, strict=True)
        ]
        (a, *states), (b, *more) = results if first.return_state else ([y] for y in results)
        if first.return_sequences:
            b = b[:, ::-1]
        if self.merge_mode is None:
            return (a, b, *states, *more)
        if self.merge_mode == "concat":
            y = jnp.concatenate([a, b], -1)
        else:
            y = a * b if self.merge_mode == "mul" else a + b
        y = y / 2 if self.merge_mode == "ave" else y
        return (y, *states, *more) if first.return_state else y
