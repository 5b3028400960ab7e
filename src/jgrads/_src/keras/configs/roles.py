"""The names of a layer's weights, in the order in which Keras stores them."""

import re

from jgrads._src.keras.configs.specs import Spec

RECURRENT = ("SimpleRNN", "GRU", "LSTM", "ConvLSTM1D", "ConvLSTM2D", "ConvLSTM3D")
STATISTICS = ("moving_mean", "moving_variance")


def roles(spec: Spec) -> list[str]:
    """A weight of an inner layer has a path, as in "query/kernel". An unknown class has none."""
    inner = [f"{key}/{role}" for key, part in spec.parts.items() for role in roles(part)]
    return [] if spec.is_custom else _own(spec) + inner


def is_frozen(spec: Spec, role: str) -> bool:
    """A direction or a cell may be frozen within a layer that is not."""
    return not (spec.trainable and spec.parts.get(role.partition("/")[0], spec).trainable)


def _own(spec: Spec) -> list[str]:
    kind, config = re.sub(r"\dD", "", spec.kind), spec.config

    def having(**switches: str) -> list[str]:
        return [role for role, switch in switches.items() if config.get(switch, True)]

    bias = having(bias="use_bias")
    if spec.kind in RECURRENT:
        return ["kernel", "recurrent_kernel", *bias]
    if kind in ("Dense", "Conv", "ConvTranspose", "DepthwiseConv"):
        return ["kernel", *bias]
    if kind == "EinsumDense":
        return ["kernel", "bias"] if config.get("bias_axes") else ["kernel"]
    if kind == "SeparableConv":
        return ["depthwise_kernel", "pointwise_kernel", *bias]
    if kind == "LayerNormalization" and config.get("rms_scaling"):
        return ["gamma"]
    if kind in ("LayerNormalization", "GroupNormalization", "BatchNormalization"):
        moving = STATISTICS if kind == "BatchNormalization" else ()
        return [*having(gamma="scale", beta="center"), *moving]
    if kind == "Normalization":
        return ["mean", "variance", "count"] if config.get("mean") is None else []
    if kind == "MultiHeadAttention":
        gate = ["gate"] if config.get("use_gate") else []
        parts = ("query", "key", *gate, "value", "attention_output")
        return [f"{part}/{role}" for part in parts for role in ("kernel", *bias)]
    if kind in ("Attention", "AdditiveAttention"):
        concat = ["concat_score_weight"] if config.get("score_mode") == "concat" else []
        return (["scale"] if config.get("use_scale") else []) + concat
    single = {"Embedding": "embeddings", "PReLU": "alpha", "RMSNormalization": "scale"}
    return [role] if (role := (single | {"LayerScale": "gamma"}).get(kind)) else []
