"""The CTC loss of a speech model: 16 seconds of audio at 40 ms a frame, in word pieces."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from benchmarks.workload import Inputs, Workload
from jgrads import nn

FRAMES, CLASSES, LABELS = 400, 256, 80
BLANK = CLASSES - 1  # where TensorFlow's kernel has it, which spares it a copy of the logits


def inputs(rng: np.random.Generator, batch: int) -> Inputs:
    return {
        "logits": rng.standard_normal((FRAMES, batch, CLASSES), np.float32),
        "labels": rng.integers(0, BLANK, (batch, LABELS), np.int32),
        "label_length": rng.integers(LABELS * 3 // 4, LABELS + 1, batch, np.int32),
        "logit_length": rng.integers(FRAMES * 3 // 4, FRAMES + 1, batch, np.int32),
    }


def with_optax(logits: Any, labels: Any, label_length: Any, logit_length: Any) -> Any:
    import optax

    def padding(lengths: Any, width: int) -> Any:
        return (jnp.arange(width) >= lengths[:, None]).astype(np.float32)

    unused = padding(logit_length, len(logits)), padding(label_length, labels.shape[1])
    return optax.ctc_loss(logits.swapaxes(0, 1), unused[0], labels, unused[1], blank_id=BLANK)


def with_tensorflow(tf: Any, logits: Any, labels: Any, label_length: Any, logit_length: Any) -> Any:
    """Sparse labels take its C++ kernel, and dense ones a slower loop of ops."""
    indices = tf.where(tf.sequence_mask(label_length, labels.shape[1]))
    return tf.raw_ops.CTCLoss(
        inputs=logits,
        labels_indices=indices,
        labels_values=tf.gather_nd(labels, indices),
        sequence_length=logit_length,
    ).loss


def with_torch(torch: Any, logits: Any, labels: Any, label_length: Any, logit_length: Any) -> Any:
    return torch.nn.functional.ctc_loss(
        logits.log_softmax(2), labels, logit_length, label_length, BLANK, reduction="none"
    )


def workloads(scale: int) -> list[Workload]:
    """The workload, with `scale` times the batch."""
    batch = 32 * scale
    return [
        Workload(
            "ctc",
            f"{FRAMES}×{batch}×{CLASSES}, {LABELS} labels",
            lambda rng: inputs(rng, batch),
            jgrads=lambda **inputs: nn.ctc_loss(**inputs, blank_index=BLANK),
            jax=with_optax,
            tensorflow=with_tensorflow,
            torch=with_torch,
            # The others keep log-probabilities near −2000, which costs their gradients digits.
            tolerance=1e-3,
        ),
    ]
