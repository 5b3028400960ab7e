"""The readers' schema agrees with TensorFlow's own descriptors."""

from tensorflow.core.framework import types_pb2, variable_pb2
from tensorflow.core.protobuf import saved_model_pb2, tensor_bundle_pb2, trackable_object_graph_pb2
from tensorflow.python.training import checkpoint_state_pb2
from tf_keras.protobuf import saved_metadata_pb2

from jgrads._src.importer.files.field_names import UNREAD
from jgrads._src.importer.files.schema import MESSAGES, message_class

ROOTS = [
    saved_model_pb2.SavedModel,
    saved_metadata_pb2.SavedMetadata,
    variable_pb2.VariableDef,
    tensor_bundle_pb2.BundleHeaderProto,
    tensor_bundle_pb2.BundleEntryProto,
    trackable_object_graph_pb2.TrackableObjectGraph,
    checkpoint_state_pb2.CheckpointState,
]


def test_every_field_is_tensorflows():
    pending = [(message_class(root.__name__).DESCRIPTOR, root.DESCRIPTOR) for root in ROOTS]
    seen = set()
    while pending:
        ours, theirs = pending.pop()
        if (ours.name, theirs.full_name) not in seen:
            seen.add((ours.name, theirs.full_name))
            if ours.name in UNREAD:
                assert {*theirs.fields_by_name} <= {
                    *ours.fields_by_name,
                    *UNREAD[ours.name].split(),
                }
            for field in ours.fields:
                other = theirs.fields_by_name[field.name]
                kind = other.TYPE_INT32 if field.name == "endianness" else other.type
                assert (field.number, field.type) == (other.number, kind), field.full_name
                assert field.is_repeated == other.is_repeated, field.full_name
                assert other.containing_oneof or not field.containing_oneof, field.full_name
                if field.message_type:
                    pending.append((field.message_type, other.message_type))
    assert {name for name, _ in seen} >= set(MESSAGES)


def test_the_data_types_are_tensorflows():
    ours = message_class("TensorProto").DESCRIPTOR.fields_by_name["dtype"].enum_type
    assert {value.name: value.number for value in ours.values} == dict(types_pb2.DataType.items())
