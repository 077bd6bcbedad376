"""Which module reads an object of a data frame library."""

import importlib
from functools import lru_cache
from typing import Protocol

from gda._base.typing import Data
from gda.inputs.columns import Column
from gda.inputs.labels import Labels
from gda.inputs.table import Table

_MODULES = {"pandas": "from_pandas", "polars": "from_polars", "pyarrow": "from_arrow"}


class Adapter(Protocol):
    def table(self, X: Data) -> Table: ...

    def first_column(self, frame: Data) -> Data: ...

    def column(self, series: Data, name: str) -> Column: ...

    def labels(self, series: Data) -> Labels: ...


@lru_cache(maxsize=64)
def adapter_for(container: type) -> Adapter | None:
    for base in container.__mro__:
        if module := _MODULES.get(base.__module__.partition(".")[0]):
            return importlib.import_module(f"gda.inputs.containers.{module}")
    return None
