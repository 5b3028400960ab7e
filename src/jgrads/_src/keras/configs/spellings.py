"""Rewrites the classes and settings of Keras 1 and 2 in the words of Keras 3."""

import re
from typing import Any

from jgrads._src.keras.files.archive import Writer

_CLASSES = {
    "Model": "Functional",
    "Deconvolution2D": "Conv2DTranspose",
    "AtrousConvolution1D": "Conv1D",
    "AtrousConvolution2D": "Conv2D",
    "BatchNormalizationV1": "BatchNormalization",
    "BatchNormalizationV2": "BatchNormalization",
    "SyncBatchNormalization": "BatchNormalization",
    "GroupQueryAttention": "GroupedQueryAttention",
    "Pipeline": "Sequential",
    "TimeDistributedDense": "Dense",
    "UnifiedLSTM": "LSTM",
    "UnifiedGRU": "GRU",
}
_MERGES = {"sum": "Add", "mul": "Multiply", "ave": "Average", "max": "Maximum"}
_MERGES |= {"concat": "Concatenate", "dot": "Dot"}
_CELL = re.compile(r"(SimpleRNN|GRU|LSTM)Cell")

_KERAS_1 = {
    "W_constraint": "kernel_constraint",
    "W_regularizer": "kernel_regularizer",
    "U_regularizer": "recurrent_regularizer",
    "b_constraint": "bias_constraint",
    "b_regularizer": "bias_regularizer",
    "atrous_rate": "dilation_rate",
    "bias": "use_bias",
    "border_mode": "padding",
    "dropout_U": "recurrent_dropout",
    "dropout_W": "dropout",
    "filter_length": "kernel_size",
    "init": "kernel_initializer",
    "inner_activation": "recurrent_activation",
    "length": "size",
    "nb_filter": "filters",
    "output_dim": "units",
    "p": "rate",
    "pool_length": "pool_size",
    "sigma": "stddev",
    "stride": "strides",
    "subsample": "strides",
    "subsample_length": "strides",
}
_KERAS_1_EMBEDDING = {
    "output_dim": "output_dim",
    "W_constraint": "embeddings_constraint",
    "W_regularizer": "embeddings_regularizer",
}


def modern(kind: str, config: dict[str, Any], writer: Writer) -> tuple[str, dict[str, Any]]:
    if kind == "Merge" and str(config.get("mode")) in _MERGES:  # It lasted until Keras 2.1.
        kind = _MERGES[config["mode"]]
        config = {"name": config.get("name")} | {
            "Concatenate": {"axis": config.get("concat_axis", -1)},
            "Dot": {"axes": config.get("dot_axes", -1)},
        }.get(kind, {})
    kind = _CLASSES.get(kind, re.sub(r"^(Separable)?Convolution(?=\dD)", r"\1Conv", kind))
    if writer.version < (2,):
        kind, config = _from_keras_1(kind, config)
    if "batch_input_shape" in config:
        config["batch_shape"] = config.pop("batch_input_shape")
    if kind == "LeakyReLU" and "alpha" in config:
        config["negative_slope"] = config.pop("alpha")
    if kind == "RNN" and (cell := _CELL.fullmatch(config["cell"]["class_name"])):
        inner = config.pop("cell")["config"]
        is_trained = all(one.get("trainable", True) for one in (inner, config))
        kind, config = cell[1], inner | config | {"trainable": is_trained}
    if cell := _CELL.fullmatch(kind):  # One of a stack computes what its layer would.
        kind = cell[1]
    if kind == "GroupedQueryAttention":
        config["num_heads"], config["key_dim"] = (
            config.pop("num_query_heads"),
            config.pop("head_dim"),
        )
        kind = "MultiHeadAttention"
    if kind in ("CuDNNLSTM", "CuDNNGRU"):
        kind, config = kind[5:], config | {"reset_after": kind == "CuDNNGRU"}
    if writer.version < (3,):
        for key in ("activation", "recurrent_activation"):
            if config.get(key) == "hard_sigmoid":
                config[key] = "keras2_hard_sigmoid"
    return kind, config


def _from_keras_1(kind: str, old: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    names = _KERAS_1 | (_KERAS_1_EMBEDDING if kind == "Embedding" else {})
    config = {names.get(key, key): value for key, value in old.items()}
    if "nb_row" in config:
        config["kernel_size"] = config.pop("nb_row"), config.pop("nb_col")
    # Layers that came before `dim_ordering` was saved had their channels first.
    order = config.pop("dim_ordering", "th" if re.search(r"[23]D$", kind) else "tf")
    config["data_format"] = "channels_first" if order == "th" else None
    if shape := config.pop("input_shape", None):
        config["batch_shape"] = [None, *shape]
    if kind == "Reshape" and "dims" in config:
        config["target_shape"] = config.pop("dims")
    if kind == "InputLayer":
        config["dtype"] = config.pop("input_dtype", None)
    if kind == "ZeroPadding2D" and len(pads := config["padding"]) == 4:
        config["padding"] = pads[:2], pads[2:]
    return kind, config
