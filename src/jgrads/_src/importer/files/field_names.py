"""Finds a mistyped field in the text format, which the parser would skip.

It has to skip the fields that the schema leaves out. A constant whose `float_val` it skipped would
be all zeros, so in the messages that decide a result, a name must be one of TensorFlow's.
"""

import re

from google.protobuf.descriptor import Descriptor

UNREAD = {
    "SavedModel": "saved_model_schema_version",
    "MetaGraphDef": "asset_file_def",
    "SignatureDef": "method_name defaults",
    "TensorInfo": "",
    "NodeDef": "device experimental_debug_info experimental_type",
    "AttrValue": "placeholder",
    "AttrList": "",
    "NameAttrList": "attr",
    "TensorShapeProto": "",
    "Dim": "name",
    "TensorProto": "version_number resource_handle_val variant_val",
    "FunctionDefLibrary": "",
    "FunctionDef": "attr arg_attr resource_arg_unique_id",
    "GradientDef": "",
}
"""For each message that is checked, the fields that TensorFlow has beyond the schema's.

A GraphDef's own are not: if a node or a function is skipped, whatever needs it is refused.
"""

_NAME_OR_BRACKET = re.compile(r"\b([A-Za-z_]\w*+)\s*+(?=[:{<])|[{<}>]")


def check_field_names(structure: str, root: Descriptor) -> None:
    """`structure` is a text that has been parsed as `root`, without its strings and comments."""
    around: list[tuple[Descriptor | None, str]] = []
    message: Descriptor | None = root
    name = ""
    for token in _NAME_OR_BRACKET.finditer(structure):
        if token[0] in "{<":
            around.append((message, name))
            field = message and message.fields_by_name.get(name)
            message = field.message_type if field else None
        elif token[0] in "}>":
            message, name = around.pop()
        elif not _is_known(message, name := token[1]):
            line = structure.count("\n", 0, token.start()) + 1
            raise ValueError(
                f"line {line} has the unknown field {name[:100]!r}. It is mistyped, or comes from "
                "a newer TensorFlow"
            )


def _is_known(message: Descriptor | None, name: str) -> bool:
    if message is None or name in message.fields_by_name:
        return True
    is_pair = [*message.fields_by_name] == ["key", "value"]
    return not is_pair and name in UNREAD.get(message.name, name).split()
