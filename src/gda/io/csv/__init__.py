"""CSV as people save it, read by pyarrow.

`header` finds the separator and the names in the first lines. `blocks` cuts the rest at the ends
of rows, so that threads can share it, and `parser` gives each block to pyarrow. `syntax` knows
where rows end and which line each is on, which pyarrow does not tell; `cells` says what counts as
a number. Nothing is skipped or retyped to fit.
"""

from gda.io.csv.options import CsvOptions
from gda.io.csv.reader import CsvTable

__all__ = ["CsvOptions", "CsvTable"]
