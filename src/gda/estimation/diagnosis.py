"""Why a covariance is singular, in words that name the classes and columns."""

from collections.abc import Iterator

import numpy as np

from gda._base.typing import Floats, Mask
from gda.errors import listing
from gda.estimation.textbook import Textbook
from gda.gaussians.cholesky import regress


def why_singular(textbook: Textbook, singular: Mask) -> str:
    """One sentence. `singular` marks the covariances that lack full rank."""
    return f"The covariance is singular: {'; '.join(_causes(textbook, singular))}."


def shrinkage_used(amounts: Floats) -> str:
    low, high = f"{amounts.min():.3g}", f"{amounts.max():.3g}"
    return (
        f"Used shrinkage {low if low == high else f'{low} to {high}'}, as shrinkage='auto' would; "
        "set that to silence this warning."
    )


def _causes(textbook: Textbook, unexplained: Mask) -> Iterator[str]:
    """Each singular covariance is put down to the plainest cause that it has."""
    separating, borrowers = textbook.columns.separating, textbook.borrowers
    if separating.any():
        verb = "separates" if separating.sum() == 1 else "separate"
        yield f"{_columns_are(textbook, separating)} constant within classes and {verb} them"
    if borrowers.any():
        verbs = (
            "has no scatter and borrows" if borrowers.sum() == 1 else "have no scatter and borrow"
        )
        yield f"{_classes(textbook, borrowers)} {verbs} the pooled covariance"
    if not textbook.shared:
        unexplained = unexplained & textbook.present & ~borrowers

    n_used, row_weights = textbook.columns.used.sum(), textbook.sample_sizes()[1]
    few = unexplained & (textbook.pooling.mix(textbook.degrees) < n_used * row_weights * (1 - 1e-9))
    if textbook.options.kind != "nb" and few.any():
        where = "" if textbook.shared else f" {_where(textbook, few)}"
        yield f"there are too few rows{where} for {n_used} columns"
        unexplained = unexplained & ~few

    flat = textbook.flat() & ~separating & unexplained[:, None]
    if flat.any():
        columns, classes = np.asarray(flat.any(axis=0)), np.asarray(flat.any(axis=1))
        yield f"{_columns_are(textbook, columns)} constant {_where(textbook, classes, 'some of ')}"
        unexplained = unexplained & ~classes

    if unexplained.any() and not separating.any():
        tied = _tied(textbook, int(unexplained.argmax()))
        example = f"of {tied}" if unexplained.sum() == 1 else f"of columns (in the first, {tied})"
        yield f"{_where(textbook, unexplained)}, a combination {example} is constant"


def _tied(textbook: Textbook, k: int) -> str:
    """The columns in one combination along which covariance k has no spread."""
    regression = regress(textbook.covariances.matrix(k), textbook.scales()[k])
    if regression is None:
        return "columns"
    partners = regression.basis[np.abs(regression.slopes[0]) > 1e-4]
    return textbook.name_columns(np.sort(np.r_[regression.rest[0], partners]))


def _columns_are(textbook: Textbook, chosen: Mask) -> str:
    return f"{textbook.name_columns(np.flatnonzero(chosen))} {'is' if chosen.sum() == 1 else 'are'}"


def _classes(textbook: Textbook, chosen: Mask, if_several: str = "") -> str:
    names = listing(textbook.sample.classes[chosen].tolist())
    return f"class {names}" if chosen.sum() == 1 else f"{if_several}classes {names}"


def _where(textbook: Textbook, chosen: Mask, if_several: str = "") -> str:
    return "within classes" if textbook.shared else f"in {_classes(textbook, chosen, if_several)}"
