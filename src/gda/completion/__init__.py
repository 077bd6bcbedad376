"""The moments of rows that have gaps: by `expectation`, or for wide rows by `imputation`."""

from collections.abc import Callable

from gda._base.typing import Data
from gda.completion.expectation import completed
from gda.errors import warn
from gda.inputs import LabelledRows
from gda.moments import Moments
from gda.options import Options

__all__ = ["completed", "gathered"]


def gathered(
    options: Options, rows: LabelledRows, report: Callable[[str], None] = warn, classes: Data = None
) -> Moments:
    """The moments of all the rows, with what the incomplete ones are expected to add."""
    moments = options.new_moments().add(rows, classes, may_round=True)
    if not moments.n_skipped:
        return moments
    return completed(options.new_moments(), moments, [rows], options, report)
