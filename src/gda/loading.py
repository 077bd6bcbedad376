"""Loading saved models and moments."""

import io
import os
import tokenize
import zipfile
import zlib
from typing import IO, TypeAlias, cast, get_args

from gda.detectors.background import BackgroundModel
from gda.discriminative.linear import LinearModel
from gda.many.model import BatchedModel
from gda.model import Model
from gda.moments import Moments
from gda.saving import archive

Saved: TypeAlias = Model | Moments | LinearModel | BackgroundModel | BatchedModel
_TYPES = {saved.__name__: saved for saved in get_args(Saved)}

# What zipfile, json and NumPy raise on bytes that are not what they claim.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


def load(path: archive.File) -> Saved:
    """Read a ``.gda`` file, by its path or from an open binary file. No code in it is run.

    Returns
    -------
    Model, Moments, LinearModel, BackgroundModel or BatchedModel
        Whichever was saved; an estimator is saved as its model.

    Raises
    ------
    ValueError
        If the file is damaged, truncated, oversized or from a newer release.
    """
    return load_with_state(path)[0]


def load_with_state(path: archive.File) -> tuple[Saved, archive.State]:
    if isinstance(path, str | os.PathLike):
        name, opened = os.fspath(path), cast(IO[bytes], open(path, "rb"))  # noqa: SIM115
    else:
        archive.check_binary(path)
        name, opened = getattr(path, "name", "the file"), io.BytesIO(path.read())
    with opened as stream:
        try:
            state = archive.read(stream)
            if state["type"] not in _TYPES:
                raise archive.Fields.damaged("type")
            saved: Saved = archive.from_state(_TYPES[state["type"]], state)
        except archive.UnreadableError as error:
            raise ValueError(f"cannot load {name}: {error}") from None
        except _DAMAGE as error:
            raise ValueError(f"cannot load {name}: it is damaged ({error})") from error
    return saved, state
