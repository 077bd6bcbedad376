"""The singular-data policy: from moments to covariances that can be factored.

The textbook estimate is tried first. If it is singular, redundant columns are left out; if it
still is, it is shrunk, with a warning. docs/singular-data.md has the rules.
"""

import copy
from typing import NamedTuple

import numpy as np

from gda._base.typing import Floats
from gda.errors import SingularCovarianceWarning, warn
from gda.estimation.columns import FLOOR, Columns
from gda.estimation.diagnosis import shrinkage_used, why_singular
from gda.estimation.fourth_powers import FourthPowers
from gda.estimation.pooling import TINY
from gda.estimation.shrinkage import Target
from gda.estimation.textbook import Textbook
from gda.gaussians.cholesky import Factors, diagonals, factorise
from gda.moments import Moments
from gda.options import Options


class Estimate(NamedTuple):
    """One covariance for LDA, else one for each class; diagonals alone for naive Bayes."""

    covariances: Floats
    whiteners: Floats
    log_determinants: Floats
    shrinkage: Floats
    columns: Columns


def estimate_covariances(
    moments: Moments,
    options: Options,
    counts: Floats,
    means: Floats,
    fourth_powers: FourthPowers | None = None,
) -> Estimate:
    """The covariances that these options ask for, made usable if they are singular."""
    textbook = Textbook(moments, options, counts, means)
    if options.kind == "nb":
        return _floored(textbook)
    if options.shrinkage not in (None, 0):
        textbook.drop_redundant()
        return _shrunk(textbook, fourth_powers)

    factors = textbook.factorise()
    if textbook.is_singular(factors) and textbook.drop_redundant():
        factors = textbook.factorise()
    if not textbook.is_singular(factors):
        unshrunk = np.zeros(len(textbook.covariances))
        return Estimate(textbook.covariances, *factors[:2], unshrunk, textbook.columns)

    problem = why_singular(textbook, factors.singular)
    if options.shrinkage == 0:
        raise ValueError(f"{problem} Use shrinkage='auto', or a number above 0.")
    del factors  # as large as the covariances
    estimate = _shrunk(textbook, None)
    amounts = estimate.shrinkage if textbook.shared else estimate.shrinkage[textbook.present]
    warn(f"{problem} {shrinkage_used(amounts)}", SingularCovarianceWarning)
    return estimate


class ShrinkagePath:
    """`estimate_covariances` for a run of calls that differ only in the amount of shrinkage."""

    _textbook: Textbook | None = None

    def estimate(
        self, moments: Moments, options: Options, counts: Floats, means: Floats
    ) -> Estimate:
        if options.shrinkage in (None, 0):
            return estimate_covariances(moments, options, counts, means)
        if self._textbook is None:
            first = Textbook(moments, options, counts, means)
            first.drop_redundant()
            self._textbook = first
        textbook = copy.copy(self._textbook)
        textbook.options, textbook.covariances = options, textbook.covariances.copy()
        return _shrunk(textbook, None)


def _amounts(textbook: Textbook, target: Target, fourth_powers: FourthPowers | None) -> Floats:
    shrinkage, covariances = textbook.options.shrinkage, textbook.covariances
    if not isinstance(shrinkage, str | None):
        return np.full(len(covariances), float(shrinkage))
    (weights, row), degrees = textbook.sample_sizes(), textbook.pooling.mix(textbook.degrees)
    if shrinkage != "ledoit-wolf":
        return np.maximum(target.oracle_approximating(covariances, degrees / row), FLOOR)
    assert fourth_powers is not None
    fourth_moments = textbook.pooling.mix(fourth_powers(target.whitener())) / weights
    biased = covariances * (degrees / weights)[:, None, None]
    return target.ledoit_wolf(biased, fourth_moments, weights / row)


def _shrunk(textbook: Textbook, fourth_powers: FourthPowers | None) -> Estimate:
    """Overwrites the textbook's covariances."""
    columns, covariances = textbook.columns, textbook.covariances
    target = Target(textbook.options.shrinkage_target, columns)

    def shrink(amounts: Floats) -> Factors:
        target.shrink(covariances, amounts, out=covariances)
        scales = np.sqrt(np.maximum(diagonals(covariances), TINY)) * columns.used
        return factorise(covariances, scales, textbook.options.n_threads)

    amounts = _amounts(textbook, target, fourth_powers)
    if np.count_nonzero(columns.separating):
        amounts = np.maximum(amounts, FLOOR)
    factors = shrink(amounts)
    if np.count_nonzero(too_little := factors.singular & (amounts < FLOOR)):
        # Two steps towards a target are one longer step.
        factors = shrink(too_little * (FLOOR - amounts) / (1 - amounts * too_little))
        amounts = np.where(too_little, FLOOR, amounts)
    if np.count_nonzero(factors.singular):
        raise ValueError(
            "the covariance is singular even after shrinkage: raise shrinkage, or use a "
            "shrinkage_target that is positive definite and on the scale of the data"
        )
    return Estimate(covariances, *factors[:2], amounts, columns)


def _floored(textbook: Textbook) -> Estimate:
    """Naive Bayes, where nothing is shrunk: a variance of 0 is raised instead."""
    columns, variances, flat = textbook.columns, textbook.covariances, textbook.flat()
    if np.count_nonzero(flat) or np.count_nonzero(textbook.pooling.borrowers):
        problem = why_singular(textbook, np.asarray(flat.any(axis=1)))
        floored = f" Variances of 0 were raised to {FLOOR:g} of the pooled variance."
        warn(problem + floored * bool(flat.any()), SingularCovarianceWarning)
        variances = np.where(flat, np.maximum(FLOOR * columns.variances, textbook.noise), variances)
    safe = np.where(columns.used, variances, 1)
    whiteners, log_determinants = columns.used / np.sqrt(safe), np.log(safe).sum(axis=1)
    return Estimate(variances, whiteners, log_determinants, np.zeros(len(safe)), columns)
