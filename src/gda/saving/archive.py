"""Versioned state, and the ``.gda`` file that holds it (docs/saving.md has the format).

A state is a tree of dicts whose leaves are arrays or JSON values. Pickles carry it as it is.
"""

import contextlib
import copy
import functools
import io
import json
import math
import os
import zipfile
from typing import IO, Any, TypeAlias, TypeVar

import numpy as np

from gda._base.typing import Array, Floats, Indices
from gda.inputs.classes import check_alike, find_unfit
from gda.saving import triangles
from gda.saving.atomic import replacing
from gda.saving.tagged import from_tagged, to_tagged

State: TypeAlias = dict[str, Any]
File: TypeAlias = str | os.PathLike[str] | IO[bytes]

FORMAT_VERSION = 2
_HEADER = "header.json"


class UnreadableError(ValueError):
    """A saved state or file cannot be used. The message says why, without naming the file."""


def stamp(type_name: str, fields: State) -> State:
    return {"format": "gda", "version": FORMAT_VERSION, "type": type_name, **fields}


def real(value: float | None) -> Any:
    """An option that may be infinite or NaN, as JSON's numbers may not."""
    if value is None or math.isfinite(value):
        return value if value is None else float(value)
    return np.array(value, np.float64)


def _check_stamp(state: Any) -> None:
    if not isinstance(state, dict) or state.get("format") != "gda":
        raise UnreadableError("it was not saved by gda")
    version = state.get("version")
    if type(version) is not int or version < 1:
        raise UnreadableError(f"it is damaged: its format version is {version!r}")
    if version > FORMAT_VERSION:
        raise UnreadableError(
            f"it has format version {version}, newer than the {FORMAT_VERSION} that this release "
            "reads: upgrade gaussian-discriminant"
        )
    if needs := state.get("needs"):
        raise UnreadableError(
            f"it needs {needs!r}, which is newer than this release: upgrade gaussian-discriminant"
        )


class Fields:
    """A saved state, read with checks."""

    def __init__(self, state: State, type_name: str) -> None:
        _check_stamp(state)
        self._state = state
        self.version: int = state["version"]
        if self["type"] != type_name:
            raise self.damaged("type")

    @staticmethod
    def damaged(name: str) -> UnreadableError:
        return UnreadableError(f"it is damaged: the field {name!r} is missing or invalid")

    def __getitem__(self, name: str) -> Any:
        if name not in self._state:
            raise self.damaged(name)
        return self._state[name]

    def get(self, name: str) -> Any:
        """None if an earlier version lacks it."""
        return self._state.get(name)

    def parts(self, name: str) -> list["Fields"]:
        """A list of one or more plain objects."""
        if not isinstance(items := self[name], list) or not items:
            raise self.damaged(name)
        return [self._holding(item, name) for item in items]

    def _holding(self, state: Any, name: str) -> "Fields":
        if not isinstance(state, dict):
            raise self.damaged(name)
        part = copy.copy(self)
        part._state = state
        return part

    def part(self, name: str) -> "Fields":
        """A plain object among the fields."""
        return self._holding(self[name], name)

    def number(self, name: str, least: float = 0) -> float:
        value = self[name]
        if not isinstance(value, int | float) or not least <= value < 1e300:
            raise self.damaged(name)
        return float(value)

    def real(self, name: str) -> float | None:
        """What `real` wrote; None too if an earlier version lacks it."""
        return None if self.get(name) is None else float(self[name])

    def count(self, name: str, least: int = 0) -> int:
        value = self[name]
        if type(value) is not int or not least <= value < 2**63:
            raise self.damaged(name)
        return value

    def array(self, name: str, dtype: type, shape: tuple[int, ...]) -> Array:
        value = self[name]
        if not isinstance(value, np.ndarray) or value.shape != shape:
            raise self.damaged(name)
        if value.dtype.newbyteorder("=") != dtype:
            raise self.damaged(name)
        # An array that two fields share stays one.
        return np.require(value, None if value.dtype.isnative else dtype, ["C", "A", "E"])

    def floats(self, name: str, shape: tuple[int, ...], finite: bool = True) -> Floats:
        value = self.array(name, np.float64, shape)
        if not np.all(np.isfinite(value) if finite else value >= 0):
            raise self.damaged(name)
        return value

    def triangular(self, name: str, count: int, p: int) -> Floats:
        """(count, p, p), from the lower triangles that `triangles.packed` gives."""
        if self.version == 1:
            return self.floats(name, (count, p, p))
        return triangles.triangular(self.floats(name, (count, p * (p + 1) // 2)), p)

    def symmetric(self, name: str, count: int, p: int) -> Floats:
        matrices = self.triangular(name, count, p)
        return matrices if self.version == 1 else triangles.mirror(matrices)

    def bounds(self, name: str) -> Indices:
        """Positions that start at 0 and never fall."""
        value = self.array(name, np.int64, np.shape(self[name])[:1]).astype(np.intp)
        if value.size < 2 or value[0] or (np.diff(value) < 0).any():
            raise self.damaged(name)
        return value

    def labels(self, name: str) -> Array:
        value = self[name]
        if not isinstance(value, np.ndarray) or value.ndim != 1 or value.dtype.kind in "cV":
            raise self.damaged(name)
        if find_unfit(value) is not None or len(set(value.tolist())) < len(value):
            raise self.damaged(name)
        if value.dtype.hasobject:
            check_alike(value)
        return value.astype(value.dtype if value.dtype.isnative else value.dtype.newbyteorder("="))

    def names(self, name: str, count: int) -> tuple[str, ...] | None:
        value = self[name]
        if value is None:
            return None
        if not isinstance(value, list | tuple) or len(value) != count:
            raise self.damaged(name)
        if not all(isinstance(item, str) for item in value):
            raise self.damaged(name)
        return tuple(value)


class Saveable:
    """An object whose state is the same in a pickle and in a ``.gda`` file."""

    def __getstate__(self) -> State:
        raise NotImplementedError

    def __setstate__(self, state: State) -> None:
        raise NotImplementedError

    def state(self, moments: bool = True) -> State:
        """Without `moments`, only what scoring needs."""
        return self.__getstate__()

    def save(self, path: File, moments: bool = True) -> None:
        """Write a ``.gda`` file, which `gda.load` reads.

        Parameters
        ----------
        path : path, or file that is open for writing bytes
            A path is replaced atomically.
        moments : bool, default=True
            False keeps only what scoring needs, so that training cannot go on from the file.
        """
        write(path, self.state(moments))


Public = TypeVar("Public", bound=type)


def public(cls: Public) -> Public:
    """Let pickles name a class as users do, so that its module is free to move."""
    cls.__module__ = "gda"
    return cls


Restored = TypeVar("Restored", bound=Saveable)


def from_state(cls: type[Restored], state: State) -> Restored:
    """The object that had this state, made as unpickling makes it."""
    restored = object.__new__(cls)
    restored.__setstate__(state)
    return restored


def check_binary(file: object) -> None:
    if isinstance(file, io.TextIOBase) or not (hasattr(file, "read") or hasattr(file, "write")):
        raise TypeError(f"expected a path, or a file opened in binary mode; got {file!r}")


def write(path: File, state: State) -> None:
    arrays: dict[int, tuple[int, Array]] = {}  # one that occurs twice is stored once

    def set_aside(value: object) -> object:
        if isinstance(value, np.ndarray) and value.dtype.hasobject:
            return {"$strings" if value.dtype.kind == "T" else "$objects": value.tolist()}
        if isinstance(value, np.generic) and value.dtype.char not in "mMg":
            return value.item()  # which would change dates, durations and long doubles
        if isinstance(value, np.ndarray | np.generic):
            index, _ = arrays.setdefault(id(value), (len(arrays), np.asarray(value)))
            return {"$array": f"{index}.npy"}
        return to_tagged(value)

    header = json.dumps(state, default=set_aside, indent=1, allow_nan=False)
    target: contextlib.AbstractContextManager[Any] = contextlib.nullcontext(path)
    if isinstance(path, str | os.PathLike):
        target = replacing(path)
    else:
        check_binary(path)
    with target as destination, zipfile.ZipFile(destination, "w") as file:
        file.writestr(zipfile.ZipInfo(_HEADER), header)
        for index, array in arrays.values():
            with file.open(zipfile.ZipInfo(f"{index}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)


def read(stream: IO[bytes]) -> State:
    """No member is parsed before its checksum holds, and together they fit in the file's size."""
    if not zipfile.is_zipfile(stream):
        stream.seek(0)
        begins_well = b"PK\x03\x04".startswith(stream.read(4))
        raise UnreadableError(
            "it is truncated, or damaged at its end" if begins_well else "it is not a gda file"
        )
    budget = stream.seek(0, os.SEEK_END)

    def read_member(name: str) -> bytes:
        nonlocal budget
        info = file.getinfo(name)
        budget -= info.file_size
        if budget < 0:
            raise UnreadableError(
                f"it is oversized or damaged: {name} claims more bytes than the file has"
            )
        # zipfile cannot limit how much the other methods unpack.
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise UnreadableError(f"it is damaged: {name} has an unknown compression")
        with file.open(info) as member:
            return member.read(info.file_size + 1)  # only a read to the end verifies the checksum

    @functools.cache
    def read_array(name: str) -> Any:
        return _parse_array(read_member(name))[()]

    def restore(node: dict[str, Any]) -> Any:
        if "$objects" in node:
            return np.fromiter(node["$objects"], dtype=object)
        if "$strings" in node:
            return np.array(node["$strings"], dtype="T")
        if "$array" in node:
            return read_array(node["$array"])
        return from_tagged(node)

    with zipfile.ZipFile(stream) as file:
        if _HEADER not in file.namelist():
            raise UnreadableError("it is not a gda file, or is damaged: it has no header")
        header = read_member(_HEADER)
        _check_stamp(json.loads(header))  # before anything that a newer format may have changed
        state: State = json.loads(header, object_hook=restore)
    return state


def _parse_array(data: bytes) -> Array:
    """A read-only view of a .npy file's values. `np.load` would allocate whatever it claims."""
    stream = io.BytesIO(data)
    if np.lib.format.read_magic(stream) != (1, 0):
        raise UnreadableError("it is damaged: an array has an unknown layout")
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.hasobject:
        raise UnreadableError("it is damaged: an array holds pickled objects, which never load")
    if math.prod(shape) * max(dtype.itemsize, 1) != len(data) - stream.tell():
        raise UnreadableError("it is oversized or damaged: an array's shape belies its bytes")
    values = np.frombuffer(data, dtype, offset=stream.tell())
    return values.reshape(shape, order="F" if fortran_order else "C")
