"""What the command prints. Names and labels are users' text, so all of it is made inert."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from gda.errors import Message, Option, require

# Control characters, and the marks that reverse the direction of text.
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def show(text: str, facts: dict[str, Any], as_json: bool) -> None:
    """Print a result, for people or for programs."""
    _write(
        json.dumps(facts, indent=2, allow_nan=False, default=str) if as_json else text, sys.stdout
    )


def complain(severity: str, message: str) -> None:
    """Print one line, with the options that it names spelled as flags."""
    parts = Message(message).parts
    text = "".join(_flag(part) if isinstance(part, Option) else part for part in parts)
    _write(f"gda: {severity}: {' '.join(text.splitlines())}", sys.stderr)


def counted(number: int, noun: str) -> str:
    plural = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{plural}"


@contextmanager
def progress_bar(verb: str) -> Iterator[Callable[[int, float], None] | None]:
    """Give a callback that draws a bar, or None if nobody is at a terminal to see it."""
    if not sys.stderr.isatty():
        yield None
        return
    require("rich", "cli")
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

    columns = (verb, BarColumn(), TaskProgressColumn(), "{task.fields[rows]:,} rows")
    console = Console(stderr=True, markup=False, highlight=False)
    with Progress(*columns, TimeRemainingColumn(), console=console, transient=True) as bar:
        task = bar.add_task(verb, total=1.0, rows=0)
        yield lambda n_rows, share: bar.update(task, completed=share, rows=n_rows)


def _flag(option: Option) -> str:
    name = option.name.replace("_", "-")
    if not isinstance(option.value, bool | None):
        return f"--{name} {option.value}"
    return f"--no-{name}" if option.value is False else f"--{name}"


def _write(text: str, stream: TextIO) -> None:
    inert = _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)
    encoding = stream.encoding or "utf-8"
    print(inert.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
