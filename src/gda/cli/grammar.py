"""The subcommands' arguments and help."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from gda._base.dispatch import VERSION
from gda.cli import values

# For each subcommand: its job, its usage and examples.
_COMMANDS = {
    "fit": (
        "Fit a model to labelled data.",
        "DATA... --label COL -o MODEL",
        "train.csv --label species --exclude id -o model.gda",
        "'days/*.parquet' --label fault --model qda -o model.gda",
        "trials.csv --label choice --cv 5 --groups subject",
        "today.parquet --label fault --resume model.gda -o model.gda",
    ),
    "predict": (
        "Write a prediction for each row, as Parquet, CSV, Arrow or .npy.",
        "MODEL DATA... -o FILE",
        "model.gda new/ -o scored.parquet --proba --keep id",
    ),
    "evaluate": (
        "Print accuracy, log loss and the confusion matrix.",
        "MODEL DATA... --label COL",
        "model.gda test.csv --label species",
    ),
    "merge": (
        "Combine models into the one that all their rows would give.",
        "MODEL... -o MODEL",
        "january.gda february.gda -o winter.gda",
    ),
    "info": ("Describe a saved model.", "MODEL", "model.gda"),
    "export": ("Write a model as an ONNX graph.", "MODEL -o FILE", "model.gda -o model.onnx"),
}

_LIST: dict[str, Any] = {"type": values.names, "action": "extend", "metavar": "A,B"}
_DATA_HELP = "Parquet, CSV, Arrow or .npy files; folders; quoted globs"


class UsageError(Exception):
    """The command line cannot be parsed."""


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


def parse(arguments: Sequence[str]) -> Namespace:
    """Give the flags, and as `command` the name of the subcommand."""
    top = _Parser(
        "gda",
        description="Gaussian discriminant analysis on files of any size.",
        epilog=_examples([f"{name} {about[2]}" for name, about in _COMMANDS.items()]),
        formatter_class=RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action="version", version=f"gda {VERSION}")
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (job, usage, *examples) in _COMMANDS.items():
        parser = commands.add_parser(
            name,
            help=job,
            description=job,
            usage=f"gda {name} {usage} [options]",
            epilog=_examples([f"{name} {example}" for example in examples]),
            formatter_class=RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        if arguments and arguments[0] == name:
            _add_arguments(parser, name)
            # Only a parser with no subcommands lets files stand on both sides of a flag.
            flags = parser.parse_intermixed_args(
                _with_signs(arguments[1:]), Namespace(command=name)
            )
            if name == "fit":
                _check_fit(parser, flags)
            return flags
    top.parse_args(arguments or ["--help"])
    raise UsageError("the command must come first (see gda --help)")


def _check_fit(parser: ArgumentParser, flags: Namespace) -> None:
    lacking = {
        "-o/--output": flags.output is None and flags.cv is None,
        "DATA": not (flags.data or flags.resume),
        "--label": flags.data and flags.label is None,
        "--cv": flags.groups is not None and flags.cv is None,
    }
    if any(lacking.values()):
        names = ", ".join(name for name in lacking if lacking[name])
        parser.error(f"the following arguments are required: {names}")
    if flags.cv is not None and flags.cv < 2:
        parser.error(f"--cv needs 2 or more folds; got {flags.cv}")
    if flags.cv is not None and (flags.resume or flags.partial):
        parser.error("--cv needs all the rows, so it goes with neither --resume nor --partial")


def _with_signs(arguments: Sequence[str]) -> list[str]:
    """argparse would take a value such as -3.4e38 for a flag."""
    joined: list[str] = []
    for argument in arguments:
        joined.append(f"{joined.pop()}={argument}" if joined[-1:] == ["--nodata"] else argument)
    return joined


def _examples(lines: list[str]) -> str:
    return "\n  gda ".join(["examples:", *lines])


def _add_arguments(parser: ArgumentParser, name: str) -> None:
    add = parser.add_argument
    if name == "merge":
        add("models", nargs="+", type=Path, metavar="MODEL", help="saved models or moments")
    elif name != "fit":
        add("model", type=Path, metavar="MODEL", help="a .gda file")
    if name not in ("evaluate", "info"):
        needed = name != "fit"  # which may only cross-validate
        add("-o", "--output", type=Path, required=needed, metavar="FILE", help="the file to write")
    if name == "fit":
        add("--resume", type=Path, metavar="MODEL", help="add to its rows, and keep its options")
        add("--partial", action="store_true", help="allow one class, in a shard to be merged")
        add("--cv", type=int, metavar="K", help="cross-validate too, in K stratified folds")
        add("--groups", metavar="COL", help="for --cv: keep each group of rows in one fold")
    if name == "predict":
        add("--proba", action="store_true", help="add the probability of each class")
    if name == "export":
        types = ["float32", "float64"]
        add("--dtype", choices=types, default=types[0], help="the type of the graph's input")
    add("--json", action="store_true", help="print the result as JSON")
    if name in ("fit", "predict", "evaluate"):
        add("data", nargs="*" if name == "fit" else "+", metavar="DATA", help=_DATA_HELP)
        add("--n-threads", type=int, metavar="N", help="by default, every core")
        _add_columns(parser, name)
        _add_model(parser, name)
        _add_csv(parser, name)


def _add_columns(parser: ArgumentParser, name: str) -> None:
    add = parser.add_argument_group("columns").add_argument
    if name == "predict":
        add("--keep", **_LIST, help="columns to copy to the output, such as an id")
    else:
        add("--label", required=name == "evaluate", metavar="COL", help="the column of classes")
        add("--weight", metavar="COL", help="the column of sample weights")
    add("--features", **_LIST, help="by default the model's, or else all the others")
    add("--exclude", **_LIST, help="columns that are not features")


def _add_model(parser: ArgumentParser, name: str) -> None:
    """Each flag but `--model` has the name of the option that it sets."""
    add = parser.add_argument_group("model").add_argument
    add(
        "--missing", choices=["error", "marginalize"], help="stop at a gap, or do without the value"
    )
    add("--nodata", type=values.number, metavar="V", help="a value that stands for a missing one")
    if name != "fit":
        return
    add("--model", dest="kind", choices=["lda", "qda", "nb"], help="by default, lda")
    add("--priors", type=values.priors, metavar="P", help="uniform, 0.3,0.7 or a=0.3,b=0.7")
    add("--cost", type=values.cost, metavar="ROWS", help="a row for each true class: '0,1;5,0'")
    add("--ddof", type=values.number, metavar="D", help="1 (the default), or 0 as in scikit-learn")
    add("--half-life", type=values.number, metavar="H", help="halve a row's weight every H rows")
    add("--shrinkage", type=values.shrinkage, metavar="G", help="0 to 1, auto or oas")
    add("--shrinkage-target", choices=["diagonal", "identity"], help="by default, diagonal")
    add("--pooling", type=values.number, metavar="L", help="0 to 1: one covariance at 1 (qda, nb)")
    add("--rank", type=int, metavar="R", help="classify in the first R directions (lda)")
    add("--n-components", type=int, metavar="N", help="columns of the projection (lda)")


def _add_csv(parser: ArgumentParser, name: str) -> None:
    """The flags for reading have the names of the fields of `CsvOptions`."""
    add = parser.add_argument_group("CSV, where a file is ambiguous").add_argument
    add("--delimiter", type=values.delimiter, metavar="SIGN", help="the separator")
    add("--decimal", metavar="SIGN", help="the decimal mark: . or ,")
    add("--header", action=BooleanOptionalAction, help="whether a first row of numbers is names")
    add("--na-values", **_LIST, help="what means missing, in place of NA and its kin")
    add("--encoding", metavar="NAME", help="the text encoding, if not UTF-8")
    if name == "fit":
        add("--text-labels", action="store_true", help="keep labels such as 1 as text")
    if name == "predict":
        add(
            "--no-escape-formulas",
            dest="escape_formulas",
            action="store_false",
            help="write text such as =A1 with no apostrophe before it",
        )
