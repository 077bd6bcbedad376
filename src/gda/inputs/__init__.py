"""Rows, labels and weights as users have them, turned into what the core reads in place.

Numbers that the core can read stay where they lie. The rest (nulls, decimals, Python objects,
sparse rows) are converted a few megabytes at a time. Each module of `containers` knows one
library.
"""

from gda.inputs.features import as_table
from gda.inputs.labelled import LabelledRows, labelled_rows
from gda.inputs.labels import Labels
from gda.inputs.schema import Schema
from gda.inputs.table import Block, Table, take_rows
from gda.inputs.targets import as_labels
from gda.inputs.weights import as_weights

__all__ = [
    "Block",
    "LabelledRows",
    "Labels",
    "Schema",
    "Table",
    "as_labels",
    "as_table",
    "as_weights",
    "labelled_rows",
    "take_rows",
]
