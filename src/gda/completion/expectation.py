"""Expectation-maximisation: the moments that incomplete rows would be expected to have.

Each round fills every gap with its expectation under the model so far, given the row's class and
other values, and adds to the scatter the covariance that is left in the gaps.
"""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import IO, NamedTuple

import numpy as np

from gda._base.typing import Floats, Mask
from gda.completion.imputation import imputed
from gda.errors import listing, warn
from gda.estimation import estimate
from gda.estimation.evidence import rows_for_a_shape, weak_spreads
from gda.estimation.policy import sample_of
from gda.estimation.sample import trust_in
from gda.gaussians import DiagonalCovariances, Gaussians, SharedCovariance
from gda.gaussians.cholesky import reciprocal
from gda.gaussians.conditionals import Conditionals
from gda.inputs import LabelledRows, labelled_rows
from gda.moments import Moments, Statistics
from gda.moments.forgetting import fade
from gda.moments.scatter_rows import suits_rows
from gda.options import Options
from gda.scoring.scorer import finite_rows

# The incomplete rows wait in memory up to so many bytes, and beyond that in a nameless file.
_SPOOLED_BYTES = 64 << 20
# In deviations: the rounds end once no mean or covariance moves by more.
_TOLERANCE, _STILL_MOVING, _MOST_ROUNDS = 1e-6, 1e-3, 200


class _Anchor(NamedTuple):
    """What each column's own values show, for the columns that the others cannot fill in.

    Too few values would be explained by the others exactly, and by chance. A column that is
    constant in a class, or nearly, would gain a little false spread, and outvote all the rest.
    """

    #: By covariance and column: the share of the correlations, and of the spread, that stays.
    correlations: Floats
    spreads: Floats
    #: By class and column.
    means: Floats
    scatter: Floats
    is_seen: Mask
    blank: Mask | None

    @classmethod
    def of(cls, cells: Moments, options: Options) -> "_Anchor":
        alone, sample = sample_of(cells, Options("nb")), cells.statistics()
        weights = sample.counts[:, None] + 0 * sample.means
        seen = (sample.observed or [weights])[0] * reciprocal(sample.row_weights)[:, None]
        totals = options.structure.by_covariance
        trust = trust_in(totals(seen), totals(sample.rows), rows_for_a_shape(sample.means.shape[1]))
        trust = np.maximum(trust, options.shrinkage == 0)
        is_flat = alone.spreads <= alone.noise
        is_odd = is_flat.all(axis=0)
        if weak := weak_spreads(alone):
            is_odd |= weak.weakness.any(axis=0)
        scatter = weights * ~is_flat * np.where(is_odd, alone.spreads, alone.class_variances)
        return cls(trust, trust * ~is_odd, alone.means, scatter, seen > 0, sample.blank)

    def applied(self, sample: Statistics) -> Statistics:
        """Overwrites it."""
        scatter, doubt = sample.scatter, 1 - self.spreads
        if doubt.any():
            before = scatter.variances.copy()
            after = self.spreads * before + doubt * scatter.by_covariance(self.scatter)
            scatter.scale_columns(self.correlations * np.sqrt(after * reciprocal(before)))
            scatter.variances[:] = after
            share = doubt * self.is_seen
            sample.means[:] = (1 - share) * sample.means + share * self.means
        return sample._replace(blank=self.blank)


def completed(
    earlier: Moments,
    moments: Moments,
    source: Iterable[LabelledRows],
    options: Options,
    report: Callable[[str], None] = warn,
) -> Moments:
    """The moments with their skipped rows too, as far as those are in the `source`.

    That is all that they have seen since they were the `earlier` ones. Warnings go to `report`.
    """
    classes, half_life = moments.classes, moments.half_life
    cells = Moments.of(DiagonalCovariances, half_life, "marginalize", moments.n_threads)
    if suits_rows(SharedCovariance, moments.n_features, np.array([moments.n_rows])):
        return imputed(
            earlier,
            moments,
            source,
            cells,
            lambda lacking: _unseen(moments, cells, lacking, report),
        )
    n_rows = moments.n_rows - earlier.n_rows
    with tempfile.SpooledTemporaryFile(_SPOOLED_BYTES) as spool:
        n_incomplete = 0
        for rows in source:
            later = n_rows - 1.0 - cells.n_rows
            cells.add(rows, classes)
            for start, values, positions, weights in rows.chunks(classes):
                picks = np.flatnonzero(~finite_rows(values))
                fades = 1 if half_life is None else fade(later - start - picks, half_life)
                np.save(spool, np.c_[positions[picks], weights[picks] * fades, values[picks]])
                n_incomplete += len(picks)
        if not cells.counts.any():
            return moments
        # The weights in the spool have faded already.
        complete = moments.with_settings(None, "error", moments.n_threads, None)
        expected = _iterate(complete, cells, spool, options, report)
    sample = expected.statistics()._replace(
        n_rows=moments.n_rows - moments.n_skipped + n_incomplete
    )
    return moments.with_statistics(sample, moments.n_skipped - n_incomplete)


def _iterate(
    complete: Moments,
    cells: Moments,
    spool: IO[bytes],
    options: Options,
    report: Callable[[str], None],
) -> Moments:
    shrinkage = None if options.needs_rows else options.shrinkage
    # One covariance is estimated for each scatter, whatever is later made of them.
    options = replace(options, kind=complete.structure.kind, priors=None, shrinkage=shrinkage)
    anchor = _Anchor.of(cells, options)
    unseen = _unseen(complete, cells, ~anchor.is_seen, report)
    # The first guess fits each column alone, with the classes' variances drawn together.
    gaussians = estimate(cells, Options("nb", pooling=0.5)).gaussians
    conditionals, change = Conditionals(gaussians.covariances, len(gaussians.means)), np.inf
    for _ in range(_MOST_ROUNDS):
        expected = _expected(complete, conditionals, gaussians.means, spool, anchor)
        earlier, gaussians = (gaussians.means, conditionals), estimate(expected, options).gaussians
        conditionals = Conditionals(gaussians.covariances, len(gaussians.means))
        if unseen.any():
            gaussians = replace(gaussians, means=_neutral(gaussians, conditionals, unseen))
        moves = (gaussians.means - earlier[0]) * reciprocal(gaussians.deviations)
        change = max(np.abs(moves).max(), conditionals.distance(earlier[1]))
        if change < _TOLERANCE:
            break
    if change > _STILL_MOVING:
        report(
            f"so many values are missing that the fit still moved by {change:.2g} deviations after "
            f"{_MOST_ROUNDS} rounds: drop the columns that few rows have"
        )
    return expected


def _unseen(
    complete: Moments, cells: Moments, lacking: Mask, report: Callable[[str], None]
) -> Mask:
    """By class and column: whether other classes have values there, and this one has none."""
    unseen: Mask = lacking & ~lacking.all(axis=0) & (cells.counts > complete.counts)[:, None]
    unseen[complete.counts > 0] = False
    for k in np.flatnonzero(unseen.any(axis=1))[:1]:
        names = listing(map(cells.schema.column, np.flatnonzero(unseen[k]).tolist()))
        label = cells.classes.tolist()[k]
        report(f"class {label!r} has no value in column {names}, which so tells nothing about it")
    return unseen


def _neutral(gaussians: Gaussians, conditionals: Conditionals, unseen: Mask) -> Floats:
    """The means, with the `unseen` ones as near to the centre as the others allow."""
    gaps = np.where(unseen, np.nan, gaussians.means - gaussians.centre)
    conditionals.fill(gaps, np.arange(len(gaps)), np.zeros(len(gaps)))
    return np.where(unseen, gaussians.centre + gaps, gaussians.means)


def _expected(
    complete: Moments, conditionals: Conditionals, means: Floats, spool: IO[bytes], anchor: _Anchor
) -> Moments:
    total, classes, doubt = complete.copy(), complete.classes, np.zeros((1, 1, 1))
    for chunk in _replayed(spool):
        positions, weights, rows = chunk[:, 0].astype(np.intp), chunk[:, 1], chunk[:, 2:]
        gaps = rows - means[positions]
        doubt = doubt + conditionals.fill(gaps, positions, weights)
        filled = np.where(np.isnan(rows), means[positions] + gaps, rows)
        total.add(labelled_rows(filled, classes[positions], weights), checked=True)
    sample = total.statistics()
    sample = sample._replace(scatter=sample.scatter.in_full())
    sample.scatter.values += sample.scatter.by_covariance(doubt)
    return total.with_statistics(anchor.applied(sample))


def _replayed(spool: IO[bytes]) -> Iterator[Floats]:
    end = spool.seek(0, 2)
    spool.seek(0)
    while spool.tell() < end:
        if len(chunk := np.load(spool)):
            yield chunk
