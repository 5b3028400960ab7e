"""The layers of `examples.layers` in TensorFlow and in PyTorch, on NHWC images."""

from typing import Any

from examples.layers import EPSILON, Moments


class TensorFlow:
    def __init__(self, tf: Any) -> None:
        self.tf = tf

    def conv(self, x: Any, w: Any, stride: int) -> Any:
        return self.tf.nn.conv2d(x, w, stride, "SAME")

    def depthwise(self, x: Any, w: Any, stride: int) -> Any:
        return self.tf.nn.depthwise_conv2d(x, w, [1, stride, stride, 1], "SAME")

    def batch_norm(self, x: Any, scale: Any, offset: Any) -> tuple[Any, Moments]:
        out = self.tf.raw_ops.FusedBatchNormV3(
            x=x, scale=scale, offset=offset, mean=[], variance=[], epsilon=EPSILON
        )
        return out.y, (out.reserve_space_1, out.reserve_space_2)

    def relu(self, x: Any) -> Any:
        return self.tf.nn.relu(x)

    def relu6(self, x: Any) -> Any:
        return self.tf.nn.relu6(x)

    def max_pool(self, x: Any, size: int, stride: int) -> Any:
        return self.tf.nn.max_pool2d(x, size, stride, "SAME")

    def add(self, x: Any, y: Any) -> Any:
        return x + y

    def mean(self, x: Any, axes: tuple[int, ...]) -> Any:
        return self.tf.reduce_mean(x, axes)

    def dense(self, x: Any, w: Any, bias: Any) -> Any:
        return self.tf.nn.bias_add(x @ w, bias)

    def cross_entropy(self, logits: Any, labels: Any) -> Any:
        return self.tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)


class Torch:
    """Moving the channel axis only makes a view, which PyTorch treats as channels last.

    PyTorch pads both sides equally, so at stride 2 its windows sit one pixel off the others'.
    """

    def __init__(self, torch: Any) -> None:
        self.f = torch.nn.functional

    def conv(self, x: Any, w: Any, stride: int, groups: int = 1) -> Any:
        y = self.f.conv2d(
            x.movedim(-1, 1), w.permute(3, 2, 0, 1), None, stride, w.shape[0] // 2, 1, groups
        )
        return y.movedim(1, -1)

    def depthwise(self, x: Any, w: Any, stride: int) -> Any:
        return self.conv(x, w.transpose(2, 3), stride, groups=x.shape[-1])

    def batch_norm(self, x: Any, scale: Any, offset: Any) -> tuple[Any, Moments]:
        y = self.f.batch_norm(x.movedim(-1, 1), None, None, scale, offset, True, eps=EPSILON)
        return y.movedim(1, -1), (None, None)

    def relu(self, x: Any) -> Any:
        return self.f.relu(x)

    def relu6(self, x: Any) -> Any:
        return self.f.relu6(x)

    def max_pool(self, x: Any, size: int, stride: int) -> Any:
        return self.f.max_pool2d(x.movedim(-1, 1), size, stride, ceil_mode=True).movedim(1, -1)

    def add(self, x: Any, y: Any) -> Any:
        return x + y

    def mean(self, x: Any, axes: tuple[int, ...]) -> Any:
        return x.mean(axes)

    def dense(self, x: Any, w: Any, bias: Any) -> Any:
        return x @ w + bias

    def cross_entropy(self, logits: Any, labels: Any) -> Any:
        return self.f.cross_entropy(logits, labels, reduction="none")
