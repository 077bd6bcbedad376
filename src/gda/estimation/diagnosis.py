"""Why the textbook estimate will not do, in words that name the classes and columns."""

from collections.abc import Iterator

import numpy as np

from gda._base.typing import Mask
from gda.errors import listing
from gda.estimation.directions import Directions
from gda.estimation.evidence import WeakSpreads, rows_behind, shortage
from gda.estimation.sample import Sample
from gda.gaussians.cholesky import reciprocal


def why_not_textbook(
    sample: Sample, directions: Directions, weak: WeakSpreads | None, is_singular: bool
) -> str:
    """One sentence."""
    causes = "; ".join(_causes(sample, directions, weak))
    causes = causes or _tied_in_a_class(sample)
    is_singular |= weak is not None and bool(_flat(sample).any())
    return f"The covariance is {'singular' if is_singular else 'poorly known'}: {causes}."


def _causes(sample: Sample, directions: Directions, weak: WeakSpreads | None) -> Iterator[str]:
    used, separating = sample.columns.used, sample.columns.separating
    if separating.any():
        verb = "separates" if separating.sum() == 1 else "separate"
        yield f"{_columns_are(sample, separating)} constant within classes and {verb} them"
    borrowers = sample.borrowers & sample.present
    if borrowers.any():
        verbs = (
            "has no scatter and borrows" if borrowers.sum() == 1 else "have no scatter and borrow"
        )
        yield f"{_classes(sample, borrowers)} {verbs} the pooled covariance"

    behind, p = rows_behind(sample), int(used.sum())
    few = behind < sample.covariances.rows_needed(p) - 1e-6
    if sample.options.shrinkage is None and not few.any() and shortage(sample, directions.rank):
        few = behind == behind.min()
    if few.any() or directions.lacks_rows:
        where = (
            "" if sample.own_variances is None or not few.any() else f" in {_classes(sample, few)}"
        )
        yield f"there are too few {'' if few.any() else 'distinct '}rows{where} for {p} columns"
    elif directions.separates and not separating.any():
        tied = np.flatnonzero(np.abs(directions.decisive).sum(axis=1) > 1e-4)
        yield f"within classes, a combination of {sample.name_columns(tied)} is constant"

    if sample.own_variances is not None:
        flat = _flat(sample)
        rare = np.zeros_like(flat) if weak is None else (weak.weakness > 0) & ~flat
        for cells, what in (flat, "constant"), (rare, "the same in all but a few rows"):
            if cells.any():
                where = _classes(sample, np.asarray(cells.any(axis=1)), "some of ")
                yield f"{_columns_are(sample, np.asarray(cells.any(axis=0)))} {what} in {where}"


def _tied_in_a_class(sample: Sample) -> str:
    """The cause that is left if no other is found."""
    scales = sample.scales(sample.columns.used)
    g, tied = int(sample.covariances.ranks(scales).argmin()), np.flatnonzero(scales.any(axis=0))
    axes = sample.covariances.axes(g, reciprocal(scales[g]))
    if axes is not None and len(axes.variances) == len(tied):
        tied = np.flatnonzero(np.abs(axes.lift(np.eye(1, len(tied))[0])) > 1e-4)
    where = "within classes"
    if len(scales) > 1:
        where = "in " + _classes(sample, np.arange(len(scales)) == g)
    return f"{where}, a combination of {sample.name_columns(tied)} is constant"


def _flat(sample: Sample) -> Mask:
    """By class and column: constant there, though not in every class."""
    assert sample.own_variances is not None
    flat = (sample.own_variances <= sample.noise) & sample.columns.used & ~sample.columns.separating
    return np.asarray(flat & ~sample.borrowers[:, None] & (sample.options.pooling == 0))


def _columns_are(sample: Sample, chosen: Mask) -> str:
    return f"{sample.name_columns(np.flatnonzero(chosen))} {'is' if chosen.sum() == 1 else 'are'}"


def _classes(sample: Sample, chosen: Mask, if_several: str = "") -> str:
    names = listing(sample.statistics.classes[chosen].tolist())
    return f"class {names}" if chosen.sum() == 1 else f"{if_several}classes {names}"
