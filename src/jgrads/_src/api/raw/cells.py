"""The fused cells of LSTMs and GRUs.

Their gradient ops get the gates' values and no `forget_bias`, so they cannot run a cell again.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jgrads._src.arguments.dtypes import FLOAT, Tensor, operands
from jgrads._src.arguments.registry import composed
from jgrads._src.ops.bias import BiasAdd
from jgrads._src.ops.linalg import MatMul
from jgrads._src.ops.lstm import BlockLSTM, Steps
from jgrads._src.ops.trigonometry import Sigmoid, Tanh

Array = jax.Array


@composed()
def LSTMBlockCell(
    x: Tensor,
    cs_prev: Tensor,
    h_prev: Tensor,
    w: Tensor,
    wci: Tensor,
    wcf: Tensor,
    wco: Tensor,
    b: Tensor,
    forget_bias: float = 1,
    cell_clip: float = 3,
    use_peephole: bool = False,
) -> Steps:
    inputs = operands(FLOAT, x=x)[0][None], cs_prev, h_prev, w, wci, wcf, wco, b
    return Steps(*(y[0] for y in BlockLSTM(1, *inputs, forget_bias, cell_clip, use_peephole)))


class GruStep(NamedTuple):
    r: Array
    u: Array
    c: Array
    h: Array


@composed()
def GRUBlockCell(
    x: Tensor, h_prev: Tensor, w_ru: Tensor, w_c: Tensor, b_ru: Tensor, b_c: Tensor
) -> GruStep:
    x, h = operands(FLOAT, x=x, h_prev=h_prev)
    r, u = jnp.split(Sigmoid(BiasAdd(MatMul(jnp.hstack([x, h]), w_ru), b_ru)), 2, 1)
    c = Tanh(BiasAdd(MatMul(jnp.hstack([x, r * h]), w_c), b_c))
    return GruStep(r, u, c, u * h + (1 - u) * c)


def _back_one_step(
    step: Steps, cs_prev: Any, d_cs: Any, d_h: Any, peepholes: Any, layout: str
) -> tuple[Array, Array, list[Array]]:
    """Gradients of `cs_prev`, of the gates' inputs in `layout`'s order, and of `peepholes`."""
    i, cs, f, o, ci, co, _ = step
    wci, wcf, wco = peepholes or (0, 0, 0)
    d_o = d_h * co * o * (1 - o)
    d_cs = d_cs + d_h * o * (1 - co**2) + d_o * wco
    d_i, d_f = d_cs * ci * i * (1 - i), d_cs * cs_prev * f * (1 - f)
    gates = {"i": d_i, "f": d_f, "o": d_o, "c": d_cs * i * (1 - ci**2)}
    sums = [v.sum(0) for v in (d_i * cs_prev, d_f * cs_prev, d_o * cs)]
    return (
        d_cs * f + d_i * wci + d_f * wcf,
        jnp.hstack([gates[name] for name in layout]),
        sums if peepholes else list(map(jnp.zeros_like, sums)),
    )


class LstmCellGradients(NamedTuple):
    cs_prev_grad: Array
    dicfo: Array
    wci_grad: Array
    wcf_grad: Array
    wco_grad: Array


@composed()
def LSTMBlockCellGrad(
    x: Any, cs_prev: Any, h_prev: Any, w: Any, wci: Any, wcf: Any, wco: Any, b: Any,
    i: Any, cs: Any, f: Any, o: Any, ci: Any, co: Any, cs_grad: Any, h_grad: Any,
    use_peephole: bool,
) -> LstmCellGradients:  # fmt: skip
    step, peepholes = Steps(i, cs, f, o, ci, co, o * co), (wci, wcf, wco) if use_peephole else ()
    d_cs, d_z, sums = _back_one_step(step, cs_prev, cs_grad, h_grad, peepholes, "icfo")
    return LstmCellGradients(d_cs, d_z, *sums)


class LstmGradients(NamedTuple):
    x_grad: Array
    cs_prev_grad: Array
    h_prev_grad: Array
    w_grad: Array
    wci_grad: Array
    wcf_grad: Array
    wco_grad: Array
    b_grad: Array


def _register_lstm_gradient(op: str, layout: str) -> None:
    @composed(op)
    def adapter(
        seq_len_max: Any, x: Any, cs_prev: Any, h_prev: Any, w: Any, wci: Any, wcf: Any, wco: Any,
        b: Any, i: Any, cs: Any, f: Any, o: Any, ci: Any, co: Any, h: Any,
        cs_grad: Any, h_grad: Any, use_peephole: bool,
    ) -> LstmGradients:  # fmt: skip
        features, peepholes = x.shape[2], (wci, wcf, wco) if use_peephole else ()
        used = jnp.arange(x.shape[0])[:, None, None] < seq_len_max
        cs_before, h_before = (
            jnp.vstack([a[None], v])[:-1] for a, v in [(cs_prev, cs), (h_prev, h)]
        )
        history = Steps(i, cs, f, o, ci, co, h), cs_before, cs_grad, h_grad
        x, h_before, history = jax.tree.map(lambda v: jnp.where(used, v, 0), (x, h_before, history))

        def back(later: Any, now: Any) -> tuple[Any, Any]:
            step, before, g_cs, g_h = now
            d_cs, d_h = later[0] + g_cs, later[1] + g_h
            d_cs, d_z, sums = _back_one_step(step, before, d_cs, d_h, peepholes, layout)
            return (d_cs, d_z @ w[features:].T), (d_z, sums)

        zeros = jnp.zeros_like(cs_prev)
        (d_cs, d_h), (d_z, sums) = lax.scan(back, (zeros, zeros), history, reverse=True)
        d_w = jnp.einsum("tbi,tbz->iz", jnp.dstack([x, h_before]), d_z)
        d_wci, d_wcf, d_wco = (v.sum(0) for v in sums)
        d_x = d_z @ w[:features].T
        return LstmGradients(d_x, d_cs, d_h, d_w, d_wci, d_wcf, d_wco, d_z.sum((0, 1)))


_register_lstm_gradient("BlockLSTMGrad", "icfo")
_register_lstm_gradient("BlockLSTMGradV2", "ifco")


class GruGradients(NamedTuple):
    d_x: Array
    d_h_prev: Array
    d_c_bar: Array
    d_r_bar_u_bar: Array


@composed()
def GRUBlockCellGrad(
    x: Any, h_prev: Any, w_ru: Any, w_c: Any, b_ru: Any, b_c: Any, r: Any, u: Any, c: Any, d_h: Any
) -> GruGradients:
    d_c = jnp.asarray(d_h * (1 - u) * (1 - c**2))
    d_x, d_reset = jnp.split(d_c @ w_c.T, [x.shape[1]], 1)
    d_gates = jnp.hstack([d_reset * h_prev * r * (1 - r), d_h * (h_prev - c) * u * (1 - u)])
    more_x, more_h = jnp.split(d_gates @ w_ru.T, [x.shape[1]], 1)
    return GruGradients(d_x + more_x, d_h * u + d_reset * r + more_h, d_c, d_gates)
