"""A data frame's columns, by their exact names."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions, types

from gda._base.typing import Data
from gda.errors import listing
from gda.inputs.containers.lists import stack_lists


def alias(position: int) -> str:
    """What Spark and the tasks call a column. Its own name could be parsed as an expression."""
    return f"c{position}"


class Features(NamedTuple):
    names: list[str]
    positions: list[int]
    is_vector: bool

    def read(self, batch: pa.RecordBatch) -> Data:
        columns = batch.select([alias(position) for position in self.positions])
        if self.is_vector:
            return stack_lists(columns[0], self.names[0])
        return columns.rename_columns(self.names)


class Columns:
    """Positions past the frame's own stand for converted copies, which only tasks see."""

    def __init__(self, df: DataFrame) -> None:
        if not isinstance(df, DataFrame):
            raise TypeError(f"df must be a Spark DataFrame; got {type(df).__name__}")
        self.names, self._kinds = df.columns, [field.dataType for field in df.schema]
        self._renamed = df.toDF(*map(alias, range(len(self.names))))
        self._converted: dict[int, Column] = {}

    def position(self, name: str) -> int:
        if (count := self.names.count(name)) != 1:
            problem = "more than one column" if count else "no column"
            raise ValueError(f"df has {problem} named {name!r}; it has {listing(self.names)}")
        return self.names.index(name)

    def vector_names(self) -> list[str]:
        pairs = zip(self.names, self._kinds, strict=True)
        return [name for name, kind in pairs if _is_vector(kind)]

    def features(self, chosen: str | Sequence[str]) -> Features:
        names = [chosen] if isinstance(chosen, str) else list(chosen)
        if not names:
            raise ValueError("there are no features: name at least one column")
        is_vector = len(names) == 1 and names[0] in self.vector_names()
        return Features(names, [self.numbers(name, is_vector) for name in names], is_vector)

    def numbers(self, name: str, is_vector: bool = False) -> int:
        """The position of a column in a type that the core reads."""
        position = self.position(name)
        kind = element = self._kinds[position]
        if is_vector and isinstance(kind, types.ArrayType):
            element = kind.elementType
        elif is_vector:
            from pyspark.ml.functions import vector_to_array

            return self._add(vector_to_array(functions.col(alias(position))))
        if isinstance(element, types.DecimalType):
            return self._add(
                functions.col(alias(position)).cast("array<double>" if is_vector else "double")
            )
        if not isinstance(element, types.NumericType | types.BooleanType):
            alone = "; a column of arrays must be the only feature" * _is_vector(kind)
            raise ValueError(
                f"column {name!r} holds {kind.simpleString()}, not numbers: cast it, or leave it "
                f"out of features{alone}"
            )
        return position

    def _add(self, column: Column) -> int:
        position = len(self.names) + len(self._converted)
        self._converted[position] = column.alias(alias(position))
        return position

    def select(self, positions: Iterable[int]) -> DataFrame:
        """These columns, once each."""
        distinct = dict.fromkeys(positions)
        return self._renamed.select(*(self._converted.get(i, alias(i)) for i in distinct))


def _is_vector(kind: types.DataType) -> bool:
    return isinstance(kind, types.ArrayType) or kind.simpleString() == "vector"
