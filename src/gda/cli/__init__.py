"""The `gda` command.

`grammar` parses the line, `commands` holds the subcommands, `models` their work on saved files,
and `results` and `report` what they print. None of it imports scikit-learn, which would take
longer than most runs.
"""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence

from gda.cli import commands
from gda.cli.grammar import UsageError, parse
from gda.cli.report import complain, show
from gda.errors import message_of


class _WithoutPandas:
    """pyarrow imports pandas if it can, which takes longer than most runs and serves none."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("the gda command does not load pandas", name=name)


def run(arguments: Sequence[str]) -> int:
    """Run the command in this process, and give its exit status."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda warning, *_, **__: complain("warning", message_of(warning))
        try:
            flags = parse(arguments)
            text, facts = getattr(commands, flags.command)(flags)
            show(text, facts, flags.json)
        except UsageError as error:
            complain("error", str(error))
            return 2
        except BrokenPipeError:  # As after `| head`: the reader has all that it wants.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 1
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            complain("error", f"{place}{error.strerror or error}")
            return 1
        except (ValueError, TypeError, ImportError, MemoryError) as error:
            complain("error", message_of(error) or type(error).__name__)
            return 1
        except KeyboardInterrupt:
            return 128 + signal.SIGINT
    return 0


def main() -> None:
    """Run the command as the whole of a process."""
    # Unwinding, as on Ctrl-C, removes the unfinished output.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    sys.meta_path.insert(0, _WithoutPandas())
    status = run(sys.argv[1:])
    gc.freeze()  # Spares the interpreter a last search through every imported module.
    sys.exit(status)
