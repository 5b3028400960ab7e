"""The command `python -m jgrads inspect PATH`."""

import argparse
import sys

from jgrads._src.importer.summary import summary


def _main() -> None:
    parser = argparse.ArgumentParser("python -m jgrads")
    commands = parser.add_subparsers(dest="command", required=True)
    about = "List a TensorFlow model's inputs, outputs, variables and unsupported ops."
    inspect = commands.add_parser("inspect", help=about, description=about)
    inspect.add_argument("path", help="a SavedModel, a frozen graph or a TF1 checkpoint")
    inspect.add_argument("--tags", nargs="+", help="which of a SavedModel's graphs to read")
    args = parser.parse_args()
    try:
        print(summary(args.path, args.tags))
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    _main()
