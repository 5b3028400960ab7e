"""The fields of TensorFlow's protocol buffers that the readers use. Parsing skips the others.

The classes are built from this table, in a pool of their own, so they suit any release of the
protobuf runtime and do not clash with TensorFlow's.
"""

import functools
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Message = Any
"""An instance of one of these classes, whose fields no type checker can know."""

DATA_TYPES = (
    *("INVALID", "FLOAT", "DOUBLE", "INT32", "UINT8", "INT16", "INT8", "STRING", "COMPLEX64"),
    *("INT64", "BOOL", "QINT8", "QUINT8", "QINT32", "BFLOAT16", "QINT16", "QUINT16", "UINT16"),
    *("COMPLEX128", "HALF", "RESOURCE", "VARIANT", "UINT32", "UINT64", "FLOAT8_E5M2"),
    *("FLOAT8_E4M3FN", "FLOAT8_E4M3FNUZ", "FLOAT8_E4M3B11FNUZ", "FLOAT8_E5M2FNUZ", "INT4"),
    *("UINT4", "INT2", "UINT2", "FLOAT4_E2M1FN"),
)
"""By number."""

REFERENCE = 100
"""Added to a data type's number, it gives the type of a TF1 variable that holds such values."""

# A field is "number name type". Before the type, * marks a list, % a map from strings (which reads
# as a list of pairs of `key` and `value`), and | one of the alternatives that are named "kind".
MESSAGES = {
    "SavedModel": "2 meta_graphs *MetaGraphDef",
    "MetaGraphDef": """1 meta_info_def MetaInfoDef, 2 graph_def GraphDef, 3 saver_def SaverDef,
        4 collection_def %CollectionDef, 5 signature_def %SignatureDef,
        7 object_graph_def SavedObjectGraph""",
    "MetaInfoDef": "4 tags *string",
    "SaverDef": "3 restore_op_name string",
    "CollectionDef": "1 node_list NodeList, 2 bytes_list BytesList",
    "NodeList": "1 value *string",
    "BytesList": "1 value *bytes",
    "VariableDef": "1 variable_name string, 4 save_slice_info_def SaveSliceInfoDef",
    "SaveSliceInfoDef": "1 full_name string, 3 var_offset *int64, 4 var_shape *int64",
    "SignatureDef": "1 inputs %TensorInfo, 2 outputs %TensorInfo",
    "TensorInfo": """1 name |string, 2 dtype DataType, 3 tensor_shape TensorShapeProto,
        4 coo_sparse |CooSparse, 5 composite_tensor |CompositeTensor""",
    "CooSparse": """1 values_tensor_name string, 2 indices_tensor_name string,
        3 dense_shape_tensor_name string""",
    "CompositeTensor": "2 components *TensorInfo",
    # Graphs
    "GraphDef": "1 node *NodeDef, 2 library FunctionDefLibrary, 4 versions VersionDef",
    "VersionDef": "1 producer int32",
    "NodeDef": "1 name string, 2 op string, 3 input *string, 5 attr %AttrValue",
    "AttrValue": """1 list |AttrList, 2 s |bytes, 3 i |int64, 4 f |float, 5 b |bool,
        6 type |DataType, 7 shape |TensorShapeProto, 8 tensor |TensorProto,
        10 func |NameAttrList""",
    "AttrList": """2 s *bytes, 3 i *int64, 4 f *float, 5 b *bool, 6 type *DataType,
        7 shape *TensorShapeProto, 8 tensor *TensorProto, 9 func *NameAttrList""",
    "NameAttrList": "1 name string",
    "TensorShapeProto": "2 dim *Dim, 3 unknown_rank bool",
    "Dim": "1 size int64",
    "TensorProto": """1 dtype DataType, 2 tensor_shape TensorShapeProto, 4 tensor_content bytes,
        5 float_val *float, 6 double_val *double, 7 int_val *int32, 8 string_val *bytes,
        9 scomplex_val *float, 10 int64_val *int64, 11 bool_val *bool, 12 dcomplex_val *double,
        13 half_val *int32, 16 uint32_val *uint32, 17 uint64_val *uint64, 18 float8_val bytes""",
    "FunctionDefLibrary": """1 function *FunctionDef, 2 gradient *GradientDef,
        3 registered_gradients *RegisteredGradient""",
    "GradientDef": "1 function_name string, 2 gradient_func string",
    "FunctionDef": "1 signature OpDef, 3 node_def *NodeDef, 4 ret %string, 6 control_ret %string",
    "OpDef": "1 name string, 2 input_arg *ArgDef, 3 output_arg *ArgDef",
    "ArgDef": "1 name string",
    "RegisteredGradient": "1 gradient_func string, 2 registered_op_type string",
    # The Python objects of a TF2 SavedModel
    "SavedObjectGraph": "1 nodes *SavedObject, 2 concrete_functions %SavedConcreteFunction",
    "SavedObject": """1 children *ObjectReference, 4 user_object |SavedUserObject,
        6 function |SavedFunction,
        7 variable |SavedVariable, 8 bare_concrete_function |SavedBareConcreteFunction,
        9 constant |SavedConstant, 12 captured_tensor |CapturedTensor""",
    "SavedUserObject": "3 metadata string",
    "SavedMetadata": "1 nodes *SavedKerasObject",
    "SavedKerasObject": "2 node_id int32, 5 metadata string",
    "ObjectReference": "1 node_id int32, 2 local_name string",
    "SavedFunction": "1 concrete_functions *string, 2 function_spec FunctionSpec",
    "FunctionSpec": "1 fullargspec StructuredValue, 2 is_method bool",
    "SavedVariable": "3 trainable bool, 6 name string",
    "SavedBareConcreteFunction": "1 concrete_function_name string, 4 function_spec FunctionSpec",
    "SavedConstant": "1 operation string",
    "CapturedTensor": "1 name string, 2 concrete_function string",
    "SavedConcreteFunction": """2 bound_inputs *int32,
        3 canonicalized_input_signature StructuredValue, 4 output_signature StructuredValue""",
    "StructuredValue": """1 none_value |Opaque, 11 float64_value |double, 12 int64_value |sint64,
        13 string_value |string, 14 bool_value |bool, 33 tensor_spec_value |TensorSpecProto,
        34 type_spec_value |Opaque, 51 list_value |Values, 52 tuple_value |Values,
        53 dict_value |DictValue, 54 named_tuple_value |NamedTupleValue""",
    "Opaque": "",
    "TensorSpecProto": "1 name string, 2 shape TensorShapeProto, 3 dtype DataType",
    "Values": "1 values *StructuredValue",
    "DictValue": "1 fields %StructuredValue",
    "NamedTupleValue": "2 values %StructuredValue",
    # Checkpoints
    "CheckpointState": "1 model_checkpoint_path string",
    "BundleHeaderProto": "1 num_shards int32, 2 endianness int32",
    "BundleEntryProto": """1 dtype DataType, 2 shape TensorShapeProto, 3 shard_id int32,
        4 offset int64, 5 size int64, 6 crc32c fixed32, 7 slices *TensorSliceProto""",
    "TensorSliceProto": "1 extent *Extent",
    "Extent": "1 start int64, 2 length |int64",
    "TrackableObjectGraph": "1 nodes *TrackableObject",
    "TrackableObject": "2 attributes *SerializedTensor",
    "SerializedTensor": "1 name string, 3 checkpoint_key string",
}

_Field = descriptor_pb2.FieldDescriptorProto


def _describe(file: Message, name: str, fields: str) -> None:
    message = file.message_type.add(name=name)
    for text in filter(None, fields.split(",")):
        number, field_name, marked = text.split()
        mark, kind = marked[0], marked.lstrip("*%|")
        label = _Field.LABEL_REPEATED if mark in "*%" else _Field.LABEL_OPTIONAL
        field = message.field.add(name=field_name, number=int(number), label=label)
        if mark == "|":
            field.oneof_index = 0
        if mark == "%":
            value, kind = kind, f"{name}_{field_name}"
            _describe(file, kind, f"1 key string, 2 value {value}")
        if kind.islower():
            field.type = _Field.Type.Value(f"TYPE_{kind.upper()}")
        else:
            field.type = _Field.TYPE_ENUM if kind == "DataType" else _Field.TYPE_MESSAGE
            field.type_name = f".jgrads.{kind}"
    if "|" in fields:
        message.oneof_decl.add(name="kind")


@functools.cache
def _pool() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="jgrads", package="jgrads", syntax="proto3")
    types = file.enum_type.add(name="DataType")
    for number, name in enumerate(DATA_TYPES):
        types.value.add(name=f"DT_{name}", number=number)
        if number:
            types.value.add(name=f"DT_{name}_REF", number=number + REFERENCE)
    for name, fields in MESSAGES.items():
        _describe(file, name, fields)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


@functools.cache
def message_class(name: str) -> Any:
    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(f"jgrads.{name}"))


def as_dict(pairs: Message) -> dict[str, Any]:
    return {pair.key: pair.value for pair in pairs}
