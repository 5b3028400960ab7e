"""Quantization-aware training, with the names, parameters and defaults of `tf.quantization`."""

from jgrads._src.api.quantization import (
    fake_quant_with_min_max_args as fake_quant_with_min_max_args,
)
from jgrads._src.api.quantization import (
    fake_quant_with_min_max_vars as fake_quant_with_min_max_vars,
)
from jgrads._src.api.quantization import (
    fake_quant_with_min_max_vars_per_channel as fake_quant_with_min_max_vars_per_channel,
)
from jgrads._src.api.quantization import quantize_and_dequantize as quantize_and_dequantize
from jgrads._src.api.quantization import quantize_and_dequantize_v2 as quantize_and_dequantize_v2
from jgrads._src.arguments.public import claim as _claim

__all__ = [name for name in dir() if not name.startswith("_")]
_claim(__name__)
