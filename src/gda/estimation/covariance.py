"""The singular-data policy: from moments to covariances that can be factored.

The textbook estimate is tried first. If it is singular, redundant columns are left out; if it
still is, it is shrunk, with a warning. docs/singular-data.md has the rules.
"""

import copy
from typing import NamedTuple

import numpy as np

from gda._base.typing import Floats
from gda.errors import SingularCovarianceWarning, warn
from gda.estimation.columns import FLOOR, Screening
from gda.estimation.diagnosis import shrinkage_used, why_singular
from gda.estimation.fourth_powers import sum_fourth_powers
from gda.estimation.shrinkage import Target
from gda.estimation.textbook import Textbook
from gda.gaussians import Covariances
from gda.gaussians.cholesky import Factors
from gda.inputs import LabelledRows
from gda.moments.statistics import TINY, Statistics
from gda.options import Options


class Estimate(NamedTuple):
    covariances: Covariances
    shrinkage: Floats
    columns: Screening


def estimate_covariances(
    sample: Statistics, options: Options, rows: LabelledRows | None = None
) -> Estimate:
    """The covariances that these options ask for, made usable if they are singular."""
    textbook = Textbook(sample, options)
    if "shrinkage" not in options.structure.options:
        return _floored(textbook)
    if options.shrinkage not in (None, 0):
        textbook.drop_redundant()
        return _shrunk(textbook, rows)

    factors = textbook.factorise()
    if textbook.is_singular(factors) and textbook.drop_redundant():
        factors = textbook.factorise()
    if not textbook.is_singular(factors):
        return Estimate(textbook.covariances, np.zeros(len(textbook.covariances)), textbook.columns)

    problem = why_singular(textbook, factors.singular)
    if options.shrinkage == 0:
        raise ValueError(f"{problem} Use shrinkage='auto', or a number above 0.")
    del factors, textbook.covariances.factors  # as large as the covariances
    estimate = _shrunk(textbook, None)
    amounts = estimate.shrinkage if textbook.shared else estimate.shrinkage[textbook.present]
    warn(f"{problem} {shrinkage_used(amounts)}", SingularCovarianceWarning)
    return estimate


class ShrinkagePath:
    """`estimate_covariances` for a run of calls that differ only in the amount of shrinkage."""

    _textbook: Textbook | None = None

    def estimate(self, sample: Statistics, options: Options, rows: LabelledRows | None) -> Estimate:
        if options.shrinkage in (None, 0):
            return estimate_covariances(sample, options)
        if self._textbook is None:
            first = Textbook(sample, options)
            first.drop_redundant()
            self._textbook = first
        textbook = copy.copy(self._textbook)
        textbook.options = options
        textbook.covariances = options.structure(textbook.covariances.values.copy())
        return _shrunk(textbook, rows)


def _amounts(textbook: Textbook, target: Target, rows: LabelledRows | None) -> Floats:
    shrinkage, covariances = textbook.options.shrinkage, textbook.covariances.values
    if not isinstance(shrinkage, str | None):
        return np.full(len(covariances), float(shrinkage))
    (weights, row), degrees = textbook.sample_sizes(), textbook.pooling.mix(textbook.degrees)
    if shrinkage != "ledoit-wolf":
        return np.maximum(target.oracle_approximating(covariances, degrees / row), FLOOR)
    assert rows is not None
    powers = sum_fourth_powers(textbook.sample, textbook.options.half_life, rows, target.whitener())
    fourth_moments = textbook.pooling.mix(powers) / weights
    biased = covariances * (degrees / weights)[:, None, None]
    return target.ledoit_wolf(biased, fourth_moments, weights / row)


def _shrunk(textbook: Textbook, rows: LabelledRows | None) -> Estimate:
    """Overwrites the textbook's covariances."""
    columns, covariances = textbook.columns, textbook.covariances
    target = Target(textbook.options.shrinkage_target, columns)

    def shrink(amounts: Floats) -> Factors:
        target.shrink(covariances.values, amounts, out=covariances.values)
        scales = np.sqrt(np.maximum(covariances.variances, TINY)) * columns.used
        return covariances.factor(scales, textbook.options.n_threads).factors

    amounts = _amounts(textbook, target, rows)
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
    return Estimate(covariances, amounts, columns)


def _floored(textbook: Textbook) -> Estimate:
    """Naive Bayes, where nothing is shrunk: a variance of 0 is raised instead."""
    columns, variances, flat = textbook.columns, textbook.covariances.variances, textbook.flat()
    if np.count_nonzero(flat) or np.count_nonzero(textbook.borrowers):
        problem = why_singular(textbook, np.asarray(flat.any(axis=1)))
        floored = f" Variances of 0 were raised to {FLOOR:g} of the pooled variance."
        warn(problem + floored * bool(flat.any()), SingularCovarianceWarning)
        variances[:] = np.where(
            flat, np.maximum(FLOOR * columns.variances, textbook.noise), variances
        )
    return Estimate(textbook.covariances.factor_on(columns.used), np.zeros(len(flat)), columns)
