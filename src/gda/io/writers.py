"""Writers of scored rows, one for each format. Each appends record batches to a new file."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gda.errors import Message, Option, warn
from gda.io.arrow import open_binary
from gda.io.formats import format_of
from gda.io.tables import quote

Write: TypeAlias = Callable[[pa.RecordBatch], None]

_ROW_GROUP_BYTES = 16 << 20
_ROW_GROUP_ROWS = 1 << 20

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER_OR_SIGNS = r"^[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?$|^[+-]+$"


def writer(
    path: Path, destination: Path, schema: pa.Schema, longest_label: int, escape_formulas: bool
) -> AbstractContextManager[Write]:
    """Write to `path` in the format that the name of `destination` calls for."""
    kind, compression = format_of(destination)
    if kind == "parquet":
        return _parquet(path, schema)
    if kind == "arrow":
        return _ipc(path, schema, as_stream=destination.suffix.lower() == ".arrows")
    if kind == "npy":
        return _npy(path, schema, longest_label)
    return _csv(path, schema, "\t" if kind == "tsv" else ",", compression, escape_formulas)


@contextmanager
def _parquet(path: Path, schema: pa.Schema) -> Iterator[Write]:
    import pyarrow.parquet as pq

    # Probabilities neither repeat nor compress, and trying is most of the cost of writing them.
    floats = {field.name for field in schema if pa.types.is_floating(field.type)}
    nested = any(pa.types.is_nested(kind) for kind in schema.types)
    codecs = {name: "none" if name in floats else "snappy" for name in schema.names}
    group: list[pa.RecordBatch] = []
    n_bytes = n_rows = 0

    def flush() -> None:
        nonlocal n_bytes, n_rows
        if n_rows:
            parquet.write_table(pa.Table.from_batches(group), row_group_size=n_rows)
        group.clear()
        n_bytes = n_rows = 0

    def write(rows: pa.RecordBatch) -> None:
        nonlocal n_bytes, n_rows
        group.append(rows)
        n_bytes, n_rows = n_bytes + rows.nbytes, n_rows + rows.num_rows
        if n_bytes >= _ROW_GROUP_BYTES or n_rows >= _ROW_GROUP_ROWS:
            flush()

    with (
        open_binary(path, "wb") as file,
        pq.ParquetWriter(
            file,
            schema,
            use_dictionary=["prediction"],
            compression="snappy" if nested else codecs,
        ) as parquet,
    ):
        yield write
        flush()


@contextmanager
def _ipc(path: Path, schema: pa.Schema, *, as_stream: bool) -> Iterator[Write]:
    new = pa.ipc.new_stream if as_stream else pa.ipc.new_file
    with open_binary(path, "wb") as file, new(file, schema) as ipc:
        yield ipc.write_batch


@contextmanager
def _npy(path: Path, schema: pa.Schema, longest_label: int) -> Iterator[Write]:
    """Write the predictions alone as a plain array, or several columns as a record array."""
    fields = []
    for field in schema:
        dtype = pa.nulls(0, field.type).to_numpy(zero_copy_only=False).dtype
        if field.name == "prediction" and dtype.hasobject:
            dtype = np.dtype(f"U{max(longest_label, 1)}")
        elif dtype.hasobject:
            raise ValueError(
                f"a .npy file cannot keep column {quote(field.name)}, which holds {field.type}; "
                "write .parquet or .csv"
            )
        fields.append((field.name, dtype))
    record = np.dtype(fields)
    n_rows = 0

    def write_header() -> None:
        # NumPy pads a header so that its length does not depend on the number of rows.
        file.seek(0)
        descr = np.lib.format.dtype_to_descr(record if len(fields) > 1 else record[0])
        layout = {"descr": descr, "fortran_order": False, "shape": (n_rows,)}
        np.lib.format.write_array_header_2_0(file, layout)

    def write(rows: pa.RecordBatch) -> None:
        nonlocal n_rows
        values = np.empty(rows.num_rows, record)
        for name, column in zip(schema.names, rows.columns, strict=True):
            if column.null_count and record[name].kind in "biu":
                raise ValueError(
                    f"a .npy file cannot keep the gaps in column {quote(name)}; "
                    "write .parquet or .csv"
                )
            values[name] = column.to_numpy(zero_copy_only=False)
        file.write(values.tobytes())
        n_rows += rows.num_rows

    with path.open("wb") as file:
        write_header()
        yield write
        write_header()


@contextmanager
def _csv(
    path: Path,
    schema: pa.Schema,
    delimiter: str,
    compression: str | None,
    escape_formulas: bool,
) -> Iterator[Write]:
    import pyarrow.csv

    for field in schema:
        if pa.types.is_nested(field.type):
            raise ValueError(
                f"a CSV file cannot keep column {quote(field.name)}, which holds {field.type}; "
                "write .parquet"
            )
    escaped: list[str] = []

    def as_text(column: pa.Array) -> pa.Array:
        if column.type == pa.bool_():  # As the names of the probability columns spell them.
            return pc.if_else(column, "True", "False")
        if not escape_formulas or not _is_text(column.type):
            return column
        column = column.cast(pa.string())
        risky = pc.match_substring_regex(column, _FORMULA)
        if pc.any(risky).as_py():
            risky = pc.and_not(risky, pc.match_substring_regex(column, _NUMBER_OR_SIGNS))
            if not escaped:
                escaped.extend(column.filter(risky)[:1].to_pylist())
            column = pc.if_else(risky, pc.utf8_replace_slice(column, 0, 0, "'"), column)
        return column

    names = as_text(pa.array(schema.names, pa.string())).to_pylist()

    def as_cells(rows: pa.RecordBatch) -> pa.RecordBatch:
        return pa.record_batch([as_text(column) for column in rows.columns], names=names)

    cells = as_cells(pa.RecordBatch.from_pylist([], schema)).schema
    options = pyarrow.csv.WriteOptions(delimiter=delimiter)
    with (
        open_binary(path, "wb") as file,
        pa.output_stream(file, compression=compression, buffer_size=1 << 20) as stream,
        pyarrow.csv.CSVWriter(stream, cells, write_options=options) as text,
    ):
        yield lambda rows: text.write_batch(as_cells(rows))
    if escaped:
        warn(
            Message(
                f"text that a spreadsheet would run as a formula, such as {quote(escaped[0])}, was "
                "written after an apostrophe; ",
                Option("escape_formulas", False),
                " writes it bare",
            )
        )


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
