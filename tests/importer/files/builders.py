"""Model files for the readers' tests, written by TensorFlow or, when it would refuse, by hand."""

import os

import google_crc32c
import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2, tensor_bundle_pb2

v1 = tf.compat.v1


def values(*shape, start=0):
    return np.arange(start, start + np.prod(shape), dtype=np.float32).reshape(shape)


def small_graph():
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [None, 3], name="x")
        first, second = tf.split(x @ tf.constant(values(3, 4), name="w"), 2, axis=1)
        with tf.control_dependencies([tf.identity(first, name="earlier")]):
            tf.identity(tf.function(tf.nn.top_k)(second).indices, name="y")
    return graph.as_graph_def(add_shapes=True)


def save_checkpoint(prefix, build=None, *, start=0, saver=v1.train.Saver, **options):
    """Returns the variables' values, by their nodes' names."""
    prefix = str(prefix)
    os.makedirs(os.path.dirname(prefix), exist_ok=True)
    with tf.Graph().as_default(), v1.Session(config=v1.ConfigProto(device_count={"CPU": 2})) as run:
        if build:
            build()
        else:
            w = v1.Variable(values(3, 2, start=start), name="w", use_resource=False)
            b = v1.Variable(values(2, start=start + 6), name="b", trainable=False)
            tf.add(v1.placeholder(tf.float32, [None, 3], name="x") @ w, b, name="y")
        run.run(v1.global_variables_initializer())
        saver().save(run, prefix, **options)
        return run.run({v.op.name: v for v in v1.global_variables()})


def partitioned():
    for name, shape, parts, axis in (("rows", (200, 3), 3, 0), ("columns", (2, 20_000), 4, 1)):
        initializer = v1.random_normal_initializer(seed=axis)
        partitioner = v1.fixed_size_partitioner(parts, axis)
        v1.get_variable(name, shape, initializer=initializer, partitioner=partitioner)


class Network(tf.Module):
    """Has both modes, a captured constant, and a custom gradient that captures a tensor."""

    def __init__(self):
        self.w = tf.Variable(values(3, 2), name="w")
        self.count = tf.Variable(7, trainable=False, name="w")
        self.offset = tf.constant(values(200))

    @tf.function
    def __call__(self, x, training=False):
        @tf.custom_gradient
        def clipped(y):
            scale = tf.abs(y, name="scale")
            return y * 1, lambda g: g * scale

        y = clipped(x @ self.w) + self.offset[1]
        return {"y": y * 2 if training else y, "size": tf.size(x)}


def save_network(folder, **options):
    network, spec = Network(), tf.TensorSpec([None, 3])
    network.__call__.get_concrete_function(spec, True)
    signature = network.__call__.get_concrete_function(spec, False)
    tf.saved_model.save(network, str(folder), signature, tf.saved_model.SaveOptions(**options))
    return network


def saved_model_of(folder):
    return saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes())


def varint(number):
    low, high = number & 0x7F, number >> 7
    return bytes([low | 0x80]) + varint(high) if high else bytes([low])


def masked_crc(data):
    bits = f"{google_crc32c.value(data):032b}"
    return (int(bits[-15:] + bits[:-15], 2) + 0xA282EAD8) & 0xFFFFFFFF


def block(pairs):
    entries = (b"\0" + varint(len(k)) + varint(len(v)) + k + v for k, v in pairs)
    return b"".join(entries) + bytes(4) + (1).to_bytes(4, "little")


def table(body, compression=0, times=1):
    """An index whose one block is `body`, with valid checksums."""

    def sealed(data):
        return data + masked_crc(data).to_bytes(4, "little")

    first = sealed(body + bytes([compression]))
    listing = block([(b"\xff", varint(0) + varint(len(body)))] * times)
    footer = (b"\0\0" + varint(len(first)) + varint(len(listing))).ljust(40, b"\0")
    return first + sealed(listing + b"\0") + footer + bytes.fromhex("57fb808b247547db")


def header(**fields):
    return b"", tensor_bundle_pb2.BundleHeaderProto(
        **{"num_shards": 1} | fields
    ).SerializeToString()


def entry(key, shape, **fields):
    fields = {"dtype": "DT_FLOAT", "shape": tf.TensorShape(shape).as_proto()} | fields
    return key, tensor_bundle_pb2.BundleEntryProto(**fields).SerializeToString()
