"""Filling gaps where the rows are fewer than the columns.

The covariance that expectation-maximisation leaves in the gaps has no low rank. But with many
columns it is the likeness of the rows that is well known. So the roles are swapped: each column is
a sample of the rows, and its gaps are expected from its other values. Noise stands in for
the covariance that is left, or a column with few values would seem to follow the others closely.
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
# So many values show a column's spread, and under this share of them show nothing.
_PLENTY, _LEAST_TRUST = 15, 0.25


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
    centre, trust, variances = _columns_alone(sample)

    counted = np.flatnonzero(weights > 0)
    gappy, own = np.flatnonzero(np.isnan(values).any(axis=0)), positions[counted]
    gaps = (values[counted] - sample.means[own]).T.copy()
    gaps *= reciprocal(np.sqrt(variances))[:, None]
    lacking = np.isnan(gaps[gappy])
    _fill(gaps, own, int(np.count_nonzero(variances)) or 1)
    noise, gaps = _noise(gaps, gappy) * lacking, gaps[gappy]

    # The weights have faded as the moments' have.
    fades = 1 if moments.half_life is None else np.exp2((counted - counted[-1]) / moments.half_life)
    shares = weights[counted] * fades
    members = (own[:, None] == np.arange(len(classes))) * shares[:, None]
    degrees = degrees_of_freedom(members.sum(axis=0), shares @ members, 1).sum()
    members *= reciprocal(members.sum(axis=0))
    shifts = gaps @ members
    gaps -= shifts[:, own]
    noise -= (noise @ members)[:, own]

    def scatter(columns: Floats) -> Floats:
        sums: Floats = np.einsum("ji,ji,i->j", columns, columns, shares)
        return sums

    deviations, centre = np.sqrt(variances[gappy]), centre[gappy]
    gaps += (
        noise
        * np.sqrt(np.maximum(degrees - scatter(gaps), 0) * reciprocal(scatter(noise)))[:, None]
    )
    gaps *= (np.sqrt(degrees * reciprocal(scatter(gaps))) * deviations)[:, None]
    means = centre + trust[:, gappy] * (sample.means[:, gappy] + shifts.T * deviations - centre)
    values[:, gappy] = means[positions]
    values[np.ix_(counted, gappy)] += gaps.T

    table = as_table(values)._replace(names=moments.feature_names)
    filled = earlier.with_settings(*moments.settings)
    filled.add(labelled_rows(table, classes[positions], weights), classes, checked=True)
    return filled if earlier.n_rows else filled.with_blank(trust.sum(axis=0) == 0)


def _columns_alone(sample: Statistics) -> tuple[Floats, Floats, Floats]:
    """The overall means, how far each class's own are believed, and the pooled variances.

    Those that rest on few values are overstated, so that their columns count for little. With
    fewer still, a column is left out, as one that has no spread and the same mean in every class.
    """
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
    trust = trust_in(spare, most, _PLENTY)[0] if most.any() else np.ones(len(centre))
    variances = (within + (1 - trust) * between) / np.square(np.maximum(trust, _LEAST_TRUST))
    is_known = trust >= _LEAST_TRUST
    return centre, trust_in(seen, sample.rows, np.inf) * is_known, variances * is_known


def _noise(gaps: Floats, chosen: Indices) -> Floats:
    """Signs for some columns of (p, n) gaps: the same whatever the order and the units of those."""
    generator, n = np.random.default_rng(0), gaps.shape[1]
    rows = np.einsum("ji,ji->i", gaps, gaps).round(6).argsort(kind="stable").argsort()
    keys = (gaps @ generator.standard_normal((n,))[rows])[chosen]
    signs = np.where(generator.random((len(chosen), n), np.float32) < 0.5, -1.0, 1.0)
    noise: Floats = signs[np.ix_(np.abs(keys).argsort(kind="stable").argsort(), rows)]
    noise[keys < 0] *= -1
    return noise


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
