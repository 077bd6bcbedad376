"""Filling gaps where the rows are fewer than the columns.

The covariance that expectation-maximisation leaves in the gaps has no low rank. But with many
columns it is the likeness of the rows that is well known. So the roles are swapped: each column is
a sample of the rows, and its gaps are expected from its other values. Then its spread is restored.
"""

from collections.abc import Callable, Iterable

import numpy as np

from gda._base.typing import Floats, Indices, Mask
from gda.estimation.sample import trust_in
from gda.gaussians import SharedCovariance
from gda.gaussians.cholesky import reciprocal
from gda.gaussians.conditionals import Conditionals
from gda.inputs import LabelledRows, as_table, labelled_rows
from gda.moments import Moments, Statistics
from gda.moments.statistics import degrees_of_freedom

# On the scale of the rows' correlations.
_TOLERANCE, _MOST_ROUNDS = 1e-3, 30
# The variance, in those within a class, that leaves a class's mean free.
_FREE = 100.0
# So many values show a column's spread.
_PLENTY = 15


def imputed(
    earlier: Moments,
    moments: Moments,
    source: Iterable[LabelledRows],
    cells: Moments,
    check_unseen: Callable[[Mask], object],
) -> Moments:
    """The `earlier` moments with the rows of the `source`, which are added to `cells` too."""
    classes, chunks = moments.classes, []
    for rows in source:
        cells.add(rows, classes)
        chunks += [chunk[1:] for chunk in rows.chunks(classes)]
    values, positions, weights = map(np.concatenate, zip(*chunks, strict=True))
    del chunks
    if (sample := cells.statistics()).observed is None or not sample.counts.any():
        return moments
    check_unseen(sample.observed[0] == 0)
    means, variances = _columns_alone(sample)

    counted = np.flatnonzero(weights > 0)
    gappy = np.flatnonzero(np.isnan(values).any(axis=0))
    gaps = (values[counted] - sample.means[positions[counted]]).T.copy()
    gaps *= reciprocal(np.sqrt(variances))[:, None]
    _fill(gaps, positions[counted], int(np.count_nonzero(variances)) or 1)

    # The weights have faded as the moments' have.
    fades = 1 if moments.half_life is None else np.exp2((counted - counted[-1]) / moments.half_life)
    shares, gaps = weights[counted] * fades, gaps[gappy]
    members = (positions[counted, None] == np.arange(len(classes))) * shares[:, None]
    gaps -= (gaps @ (members * reciprocal(members.sum(axis=0))))[:, positions[counted]]
    degrees = degrees_of_freedom(members.sum(axis=0), shares @ members, 1).sum()
    spreads = np.sqrt(np.einsum("ji,ji,i->j", gaps, gaps, shares) / (degrees or 1))
    # Values that show no spread within a class would pass for a perfect separation.
    is_blank = (spreads < 1e-6) & (variances[gappy] > 0) & (degrees > 0)
    gaps *= (reciprocal(spreads) * (spreads >= 1e-6) * np.sqrt(variances[gappy]))[:, None]
    means[:, gappy[is_blank]] = means[0, gappy[is_blank]]
    values[:, gappy] = means[:, gappy][positions]
    values[np.ix_(counted, gappy)] += gaps.T

    blank = np.zeros(len(variances), dtype=bool) if sample.blank is None else sample.blank
    blank[gappy[is_blank]] = True
    table = as_table(values)._replace(names=moments.feature_names)
    filled = earlier.with_settings(*moments.settings)
    filled.add(labelled_rows(table, classes[positions], weights), classes, checked=True)
    return filled.with_blank(blank & (earlier.n_rows == 0))


def _columns_alone(sample: Statistics) -> tuple[Floats, Floats]:
    """The class means and the pooled variances, drawn to the overall ones where few were seen."""
    assert sample.observed is not None
    weights, means = sample.observed[0], sample.means
    shares = weights * reciprocal(weights.sum(axis=0))
    origin = means[weights.argmax(axis=0), np.arange(means.shape[1])]
    centre = origin + (shares * (means - origin)).sum(axis=0)
    seen = weights * reciprocal(sample.row_weights)[:, None]
    degrees = degrees_of_freedom(*sample.observed, 1).sum(axis=0)
    within = sample.scatter.variances.sum(axis=0) * reciprocal(degrees)
    between = (shares * np.square((means - centre) * (weights > 0))).sum(axis=0)
    spare, most = (
        np.maximum(rows - 1, 0).sum(axis=0, keepdims=True) for rows in (seen, sample.rows)
    )
    doubt = 1 - trust_in(spare, most, _PLENTY)[0]
    trust = trust_in(seen, sample.rows, np.inf)
    return np.where(trust < 1, centre + trust * (means - centre), means), within + doubt * between


def _fill(gaps: Floats, classes: Indices, n_varying: int) -> None:
    """Replace each NaN in (p, n) standardised gaps from the class means by its expectation."""
    n, lacking = len(classes), np.isnan(gaps)
    gappy, same_class = np.flatnonzero(lacking.any(axis=1)), classes[:, None] == classes
    centring = np.eye(n) - same_class / same_class.sum(axis=0)
    gaps[lacking], left, last = 0, np.diag(lacking.sum(axis=0) * 1.0), None
    shrinkage = n / (n + n_varying) / 2
    for _ in range(_MOST_ROUNDS):
        likeness = centring @ (gaps.T @ gaps + left) @ centring / n_varying
        covariance = (1 - shrinkage) * likeness + shrinkage * np.eye(n) + _FREE * same_class
        if last is not None and np.abs(likeness - last).max() < _TOLERANCE:
            return
        some, last = np.where(lacking[gappy], np.nan, gaps[gappy]), likeness
        conditionals = Conditionals(SharedCovariance(covariance[None]), 1)
        left = conditionals.fill(some, np.zeros(len(some), np.intp), np.ones(len(some)))[0]
        gaps[gappy] = some
