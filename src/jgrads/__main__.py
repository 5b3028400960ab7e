"""The commands of `python -m jgrads`: `inspect`, `convert` and `port`."""

import argparse
import importlib.util
import sys

from jgrads._src.importer.keras_models import convert
from jgrads._src.importer.summary import summary


def _port(source: str, target: str) -> str:
    if not all(map(importlib.util.find_spec, ("libcst", "tqdm"))):
        raise ValueError("porting needs libcst and tqdm: pip install 'jgrads[port]'")
    from jgrads._src.porting.folders import port

    return port(source, target)


def _main() -> None:
    parser = argparse.ArgumentParser("python -m jgrads")
    commands = parser.add_subparsers(dest="command", required=True)
    about = "List a TensorFlow model's inputs, outputs, variables and unsupported ops."
    inspect = commands.add_parser("inspect", help=about, description=about)
    inspect.add_argument(
        "path", help="a SavedModel, a frozen graph, a TF1 checkpoint or a Keras file"
    )
    inspect.add_argument("--tags", nargs="+", help="which of a SavedModel's graphs to read")
    about = "Write a Keras model as the source of a Flax module, with its weights."
    to_source = commands.add_parser("convert", help=about, description=about)
    to_source.add_argument("path", help="a .h5, .keras or JSON file, or a SavedModel of Keras 2")
    to_source.add_argument("folder", help="where model.py and weights.npz are to go")
    to_source.add_argument("--weights", help="the file of weights that belongs to a JSON file")
    about = "Rewrite TensorFlow source for jgrads, and list what needs a person."
    port = commands.add_parser("port", help=about, description=about)
    port.add_argument("source", help="a Python file or a folder, which is never changed")
    port.add_argument("target", help="the new file or folder. No file is overwritten")
    args = parser.parse_args()
    try:
        if args.command == "convert":
            print(convert(args.path, args.folder, args.weights))
        elif args.command == "port":
            print(_port(args.source, args.target))
        else:
            print(summary(args.path, args.tags))
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    _main()
