"""Choosing pooling and shrinkage on held-out rows: from a grid, or near the automatic estimate."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from gda._base.typing import Floats
from gda.estimation import Estimate, estimate
from gda.estimation.automatic import Automatic, Nudge
from gda.estimation.policy import automatic, sample_of
from gda.fitting.fit import as_model, check_has_weight
from gda.fitting.merits import LEAST_LOG_PROBABILITY, HeldOut, Merit
from gda.gaussians import Calibration
from gda.model import Model
from gda.moments import Moments
from gda.options import Options

Folds: TypeAlias = Iterable[tuple[Moments, HeldOut]]
#: A model's options, or how far it departs from the automatic estimate.
Candidate: TypeAlias = Options | Nudge

# The factors on a model's log densities at which its loss is measured.
_SHARPENINGS = 2.0 ** np.arange(-8, 3)
# In choosing, a row loses no more than this, or a few outliers would outvote all other rows.
_MOST_LOSS = 4.0
# Of a split's held-out rows, as many calibrate as give this many scores.
_MOST_SCORES = 10_000
# These were chosen on the tuning half of the accuracy benchmark: the weight of the held-out rows,
# and how far, in logarithms, the best ridge, own share and sharpness lie from the automatic ones.
_TRUST = 0.25
_DOUBTS, _SHARPNESS_DOUBT = np.array([2.0, 3.0]), 0.5


class Search(NamedTuple):
    #: The pooling and shrinkage of each candidate.
    pairs: list[tuple[float, float | str | None]]
    #: (candidates, splits); NaN where a fit was refused.
    scores: Floats
    best: int


def search_grid(folds: Folds, grid: Sequence[Options], merit: Merit) -> Search:
    """For options that differ only in pooling and shrinkage."""
    scores = _measure(folds, grid[0], grid, merit, with_losses=False)[..., 0]
    pairs = [(each.pooling, each.shrinkage) for each in grid]
    return Search(pairs, scores, int(np.nanargmax(scores.mean(axis=1))))


def search_nearby(
    folds: Folds, moments: Moments, options: Options, merit: Merit, decides: bool
) -> tuple[Search, Estimate]:
    """Around the automatic estimate of all the `moments`, and out to the textbook's LDA and QDA.

    Few rows would choose by luck. So unless the `merit` `decides`, each candidate is believed as
    far as its held-out loss and its distance from the automatic estimate allow, and the one in
    the midst of that belief is taken.
    """
    from scipy.interpolate import CubicSpline
    from scipy.special import softmax

    whole = automatic(moments, sample_of(moments, options))
    nudges = whole.nudges()
    textbooks = [replace(options, pooling=share, shrinkage=0.0) for share in (1.0, 0.0)]
    candidates: list[Candidate] = [*nudges, *textbooks]
    found = _measure(folds, options, candidates, merit, with_losses=True)
    scores, means = found[..., 0], found.mean(axis=1)

    places = np.log(np.clip(nudges, [0, 1 / 32], [np.inf, 64]))
    lowest, highest = places.min(axis=0), places.max(axis=0)
    places = np.r_[places, [lowest - [2, 0], [lowest[0] - 2, highest[1]]]]
    is_refused = np.isnan(means[:, 0])
    fine = np.log(np.geomspace(_SHARPENINGS[0], _SHARPENINGS[-1], 161))
    curves = np.nan_to_num(means[:, 1:]).reshape(len(means), 2, -1)
    losses, bounded = CubicSpline(np.log(_SHARPENINGS), curves, axis=2)(fine).swapaxes(0, 1)
    weight, doubt = _TRUST * whole.sample.rows.sum(), np.square(fine / _SHARPNESS_DOUBT) / 2
    priors = np.where(is_refused, -np.inf, -np.square(places / _DOUBTS).sum(axis=1) / 2)
    midst = softmax(priors[:, None] - weight * bounded - doubt).sum(axis=1) @ places
    distances = np.square(places - midst).sum(axis=1)
    order = np.lexsort((distances, -means[:, 0] * decides, is_refused))

    best, chosen = _first_that_fits(order.tolist(), whole, moments, candidates)
    pairs = [*map(whole.pair, nudges), *((each.pooling, each.shrinkage) for each in textbooks)]
    sharpening = np.exp(softmax(-weight * losses[best] - doubt) @ fine)
    return Search(pairs, scores, best), _sharpened(chosen, sharpening)


def _first_that_fits(
    order: list[int], whole: Automatic, moments: Moments, candidates: Sequence[Candidate]
) -> tuple[int, Estimate]:
    """All the rows may be singular where each split's were not, if only by rounding."""
    for place in order[:-1]:
        with contextlib.suppress(ValueError):
            return place, _estimate(candidates[place], moments, lambda: whole)
    return order[-1], _estimate(candidates[order[-1]], moments, lambda: whole)


def _estimate(candidate: Candidate, moments: Moments, base: Callable[[], Automatic]) -> Estimate:
    if isinstance(candidate, Nudge):
        return base().estimate(1, candidate)
    return estimate(moments, candidate)


def _measure(
    folds: Folds,
    options: Options,
    candidates: Sequence[Candidate],
    merit: Merit,
    *,
    with_losses: bool,
) -> Floats:
    """(candidates, splits, the merit and any `_losses`). The candidates share the `options`."""
    # One covariance serves all classes when they are fully pooled.
    candidates = [
        replace(each, kind="lda") if isinstance(each, Options) and each.pooling == 1 else each
        for each in candidates
    ]
    results: dict[tuple[int, int], Floats] = {}
    refusal, split = "no split holds out a row", -1
    for split, (moments, held) in enumerate(folds):
        base = cache(lambda moments=moments: automatic(moments, sample_of(moments, options)))
        few = held.sample(max(_MOST_SCORES // len(moments.classes), 500)) if with_losses else None
        for place, candidate in enumerate(candidates):
            try:
                check_has_weight(moments)
                model = as_model(_estimate(candidate, moments, base), moments, options)
            except ValueError as error:
                refusal = str(error)
                continue
            results[place, split] = np.r_[
                held.merit(merit, model), _losses(model, few) if few else []
            ]
            del model  # so that the next reuses its memory
    table = np.full(
        (len(candidates), split + 1, max(map(len, results.values()), default=1)), np.nan
    )
    for cell, values in results.items():
        table[cell] = values
    if not results or np.isnan(table).any(axis=(1, 2)).all():
        raise ValueError(f"no pooling and shrinkage could be scored on every split: {refusal}")
    return table


def _losses(model: Model, held: HeldOut) -> Floats:
    """The mean log loss under each of the sharpenings; then the same, with each row's bounded."""
    rows, labels, weights = held
    priors, log_priors = model.priors, model.gaussians.log_priors
    logs = model.predict_log_proba(rows).T[priors > 0] - log_priors[priors > 0, None]
    logs -= logs.max(axis=0)
    # Each sharpening doubles the last, and so squares its likelihoods.
    likelihoods, totals = np.exp(_SHARPENINGS[0] * logs), []
    for _ in _SHARPENINGS:
        totals.append(priors[priors > 0] @ likelihoods)
        np.square(np.maximum(likelihoods, 1e-100, out=likelihoods), out=likelihoods)
    own = logs[(priors > 0).cumsum()[labels] - 1, np.arange(len(labels))]
    losses = np.log(totals) - _SHARPENINGS[:, None] * own - log_priors[labels]
    bounds = -LEAST_LOG_PROBABILITY, _MOST_LOSS
    return np.concatenate([np.minimum(losses, most) @ weights / weights.sum() for most in bounds])


def _sharpened(found: Estimate, factor: float) -> Estimate:
    gaussians = found.gaussians
    biases = factor * gaussians.biases + np.zeros(len(gaussians.means))
    calibration = Calibration(gaussians.temperature / factor, biases)
    return found._replace(gaussians=replace(gaussians, calibration=calibration))
