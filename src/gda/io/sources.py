"""From what a user calls the data (files, folders, globs, batches) to tables."""

import errno
import glob
import itertools
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote

from gda.errors import listing, warn
from gda.io.arrow import IpcTable, memory_tables
from gda.io.csv import CsvOptions, CsvTable
from gda.io.formats import COMPRESSIONS, FORMATS, format_of
from gda.io.npy import NpyTable
from gda.io.tables import SourceTable

PathLike: TypeAlias = str | os.PathLike[str]
#: A path or paths, a data frame or data set, or an iterable of record batches or frames.
Source: TypeAlias = Any

# Read as CSV when asked for by name; in a folder they are more often notes.
_PLAIN_TEXT = (".txt", ".dat", ".data")


class Tables:
    """The tables of a source. Files are listed at once and opened in their turn."""

    def __init__(self, source: Source, csv: CsvOptions | None) -> None:
        self.csv = csv or CsvOptions()
        paths, self.stream = _paths_or_stream(source)
        #: Each file, with the folder that it was found in.
        self.files = [found for path in paths for found in _expand(os.fspath(path))]

    @property
    def paths(self) -> list[Path]:
        return [path for path, _ in self.files]

    @property
    def name(self) -> str:
        return str(self.paths[0]) if len(self.files) == 1 else "the source"

    def n_readers(self, n_cores: int) -> int:
        """Each reader of Parquet holds pages of every column, so their number bounds memory."""
        has_parquet = any(FORMATS.get(path.suffix.lower()) == "parquet" for path in self.paths)
        return min(n_cores, 2 if has_parquet else 16)

    def open(self, expected: Callable[[], list[str]], n_cores: int) -> Iterator[SourceTable]:
        """Open each table. `expected` column names help to find a CSV file's header."""
        if self.stream is not None:
            yield from memory_tables(self.stream)
            return
        # Cores beyond the readers' can be used only by Arrow's threads, within one stretch.
        has_spare_cores = self.n_readers(n_cores) < n_cores
        enough_stretches = math.inf if has_spare_cores else n_cores / len(self.files)
        sizes = [path.stat().st_size for path, _ in self.files]
        total, before = max(sum(sizes), 1), 0
        for (path, root), size in zip(self.files, sizes, strict=True):
            table = self._open_file(path, expected(), enough_stretches)
            table.partition = _partition(path, root)
            table.share_before, table.share = before / total, size / total
            yield table
            before += size

    def _open_file(self, path: Path, expected: list[str], enough_stretches: float) -> SourceTable:
        kind, compression = format_of(path, also_csv=_PLAIN_TEXT)
        if kind == "parquet":
            from gda.io.parquet import ParquetTable

            return ParquetTable(path, enough_stretches)
        if kind == "arrow":
            return IpcTable(path)
        if kind != "npy":
            return CsvTable(path, compression, expected, self.csv)
        companions = [name for name in expected if name.lower().endswith(".npy")]
        if companions and len(self.files) > 1:
            raise ValueError(
                f"{companions[0]} can go with one .npy file, not with {len(self.files)} files"
            )
        return NpyTable(path, companions)


def refuse_to_overwrite(inputs: Iterable[Path], destination: Path) -> None:
    if destination.exists() and any(p.exists() and p.samefile(destination) for p in inputs):
        raise ValueError(f"{destination} is one of the inputs; write the output somewhere else")


def _paths_or_stream(source: Source) -> tuple[list[PathLike], Any]:
    if isinstance(source, str | os.PathLike):
        return [source], None
    if hasattr(source, "__arrow_c_stream__"):
        return [], [source]
    items = iter(source.to_batches() if hasattr(source, "to_batches") else source)
    first = list(itertools.islice(items, 1))
    if not first:
        raise ValueError("the source has no rows: it is empty")
    if isinstance(first[0], str | os.PathLike):
        return [*first, *items], None
    return [], itertools.chain(first, items)


def _expand(name: str) -> list[tuple[Path, Path]]:
    """List the files that a name stands for. A file called ``a[1].csv`` is not a pattern."""
    path = Path(name).expanduser()
    if path.is_dir():
        return [(file, path) for file in _files_in(path)]
    if path.is_file():
        return [(path, path.parent)]
    if path.exists():
        raise ValueError(f"{name} is a pipe or a device; save the data to a file first")
    if re.match(r"[a-z][a-z0-9+]+:/", name):
        raise ValueError(f"{name} is not a local file; download it, or pass its record batches")
    matches = sorted(glob.glob(str(path), recursive=True), key=_natural_order)
    if not matches:
        raise FileNotFoundError(errno.ENOENT, "No such file, folder or match", name)
    root = Path(*path.parts[: next(i for i, p in enumerate(path.parts) if re.search(r"[*?[]", p))])
    # `data/**` matches both a folder and the files in it.
    files = dict.fromkeys(
        file
        for match in map(Path, matches)
        if not _is_bookkeeping(match.name)
        for file in (_files_in(match) if match.is_dir() else [match])
    )
    if not files:
        raise ValueError(f"{name} matches no data file")
    return [(file, root) for file in files]


def _files_in(folder: Path) -> list[Path]:
    def fail(error: OSError) -> None:
        raise error

    files, passed_over = [], []
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        if "_delta_log" in folders:
            raise ValueError(
                f"{parent} is a Delta table, whose files may hold deleted rows; pass its record "
                "batches, or export it to Parquet"
            )
        folders[:] = [name for name in folders if not _is_bookkeeping(name)]
        for path in (Path(parent, name) for name in names if not _is_bookkeeping(name)):
            inner = path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path
            if inner.suffix.lower() in FORMATS:
                files.append(path)
            elif path.suffix not in (".gda", ".onnx"):
                passed_over.append(path.name)
    if not files:
        raise ValueError(f"{folder} holds no file that ends in {', '.join(FORMATS)}")
    if passed_over:
        warn(
            f"{folder}: not read, as their names do not end like data files: "
            + listing(sorted(passed_over), 5),
        )
    return sorted(files, key=_natural_order)


def _is_bookkeeping(name: str) -> bool:
    """Hidden files, and markers such as Spark's ``_SUCCESS``."""
    return name.startswith((".", "_")) and "=" not in name


def _natural_order(path: PathLike) -> list[list[str | int]]:
    """Sort part-2 before part-10."""
    return [
        [int(piece) if i % 2 else piece for i, piece in enumerate(re.split(r"([0-9]+)", part))]
        for part in Path(path).parts
    ]


def _partition(path: Path, root: Path) -> dict[str, str]:
    pairs = (name.split("=", 1) for name in path.parent.parts[len(root.parts) :] if "=" in name)
    return {
        unquote(key): "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, value in pairs
    }
