"""The commands `python -m jgrads inspect PATH` and `python -m jgrads convert PATH FOLDER`."""

import argparse
import sys

from jgrads._src.importer.keras_models import convert
from jgrads._src.importer.summary import summary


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
    args = parser.parse_args()
    try:
        if args.command == "convert":
            print(convert(args.path, args.folder, args.weights))
        else:
            print(summary(args.path, args.tags))
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    _main()
