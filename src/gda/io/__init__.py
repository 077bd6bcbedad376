"""Fit from files and score to files, in memory that does not grow with them.

`sources` turns paths or record batches into `tables`, one reader for each format. `columns` finds
what was asked for in each table, and `scan` delivers its batches in order while threads read
ahead. `fitting`, `scoring` and `evaluation` hand those to `Moments` or a `Model`.
"""

from gda.errors import require

require("pyarrow", "io")

from gda.io.csv import CsvOptions  # noqa: E402
from gda.io.evaluation import Evaluation, evaluate  # noqa: E402
from gda.io.fitting import accumulate, fit  # noqa: E402
from gda.io.scoring import predict  # noqa: E402

__all__ = ["CsvOptions", "Evaluation", "accumulate", "evaluate", "fit", "predict"]
