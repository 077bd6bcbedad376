"""The amounts of the automatic estimate. docs/mathematics.md has the formulas.

All is in units of the pooled deviations, along the axes of the pooled correlations. Every
function takes a stack of models too: leading axes are carried through.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gda._base.typing import Floats, Indices
from gda.estimation.columns import FLOOR, NEGLIGIBLE

_MOST_PAIRS = 2048
# The candidates for the logarithm of the ridge, around the oracle approximating one.
_STEPS = np.arange(-12, 4.1, 0.5)

# These were chosen on the tuning half of the accuracy benchmark.
_TRUST = 0.5  # the weight that each row gives to the estimated error
_CAUTION = 2.0  # how far classes that lie well apart are tempered
_SIZE_DOUBT = 10.0  # the evidence at which half of a difference in size is believed


class Spectrum(NamedTuple):
    """The pooled covariance and the class means, along r axes."""

    variances: Floats  # (r,)
    centres: Floats  # (K, r)
    rows: Floats  # (K,)
    degrees: Floats  # (), and at least 1
    #: With those that are left out, for having neither variance nor centres.
    n_axes: Floats  # ()


class _Margins(NamedTuple):
    """What new rows would see. The last axis is of ridges, and the one before it of pairs."""

    gaps: Floats  # between the two classes' mean scores
    variances: Floats  # of a score
    distances: Floats  # the mean squared distance of a row from its true mean
    weights: Floats  # of the pairs
    noise: Floats  # the variance of the gap between two means, over that of a row


@lru_cache(16)
def _pairs(K: int) -> tuple[Indices, Indices]:
    """Every pair of classes, or an even spread of them."""
    if K * (K - 1) <= 2 * _MOST_PAIRS:
        first, second = np.triu_indices(K, 1)
        return first, second
    strides = np.linspace(0, K / 2, max(_MOST_PAIRS // K, 1) + 2)[1:-1].astype(np.intp)
    first = np.tile(np.arange(K), len(strides))
    return first, (first + np.repeat(strides, K)) % K


def _margins(spectrum: Spectrum, ridges: Floats, fitted: float) -> _Margins:
    """Under the covariances ``(variances + ridge) / (1 + ridge)``.

    `fitted` is 1 if the rows chose the axes, and so look nearer along them than new rows will.
    """
    variances, centres, rows, degrees, _ = spectrum
    i, j = _pairs(rows.shape[-1])
    squares = np.square(centres[..., i, :] - centres[..., j, :])
    noise, weights = (1 / rows[..., i] + 1 / rows[..., j])[..., None], rows[..., i] + rows[..., j]
    ridges, spreads = ridges[..., None, :], variances[..., None, :]
    inverse = variances[..., None] + ridges
    np.divide(1, inverse, out=inverse)
    traces, gaps = spreads @ inverse * (1 + ridges), squares @ inverse * (1 + ridges)
    scatters = squares * spreads @ np.square(inverse, out=inverse)
    optimism = 1 / np.maximum(1 - fitted * traces / (1 + ridges) / degrees[..., None, None], 1e-9)
    # With hardly a degree of freedom to spare, some axis is thin by chance, and seems to separate.
    spare = np.minimum(np.maximum(degrees[..., None, None] / 8, 4) / optimism, 1)
    return _Margins(
        gaps=(gaps - noise * traces * optimism) * spare**2,
        variances=scatters * np.square((1 + ridges) * optimism) + NEGLIGIBLE,
        distances=traces * optimism,
        weights=(weights / weights.sum(axis=-1, keepdims=True))[..., None],
        noise=noise,
    )


def tuned_ridge(spectrum: Spectrum) -> Floats:
    """The odds of the target: the oracle approximating ones, moved towards a lower error.

    A mean over the candidates, unlike the best of them, is continuous in the moments.
    """
    from scipy.special import ndtr, softmax

    variances, _, rows, degrees, n_axes = spectrum
    trace, squares = variances.sum(axis=-1), np.square(variances).sum(axis=-1)
    error = squares + trace**2 + NEGLIGIBLE
    distance = (degrees + 1) * (squares - trace**2 / np.maximum(n_axes, 1))
    logs = np.log(error / np.maximum(distance - error, error / np.e))[..., None] + _STEPS
    margins, n = _margins(spectrum, np.exp(logs) + FLOOR, 1), rows.sum(axis=-1, keepdims=True)
    errors = (margins.weights * ndtr(-margins.gaps / np.sqrt(margins.variances) / 2)).sum(axis=-2)
    beliefs = softmax(-_TRUST * n * np.log(errors + 1 / n) - _STEPS**2 / 2, axis=-1)
    ridge: Floats = np.exp((beliefs * logs).sum(axis=-1)) + FLOOR
    return ridge


def calibration(
    spectrum: Spectrum, ridge: Floats, divergences: Floats, neglect: float
) -> tuple[Floats, Floats]:
    """What log densities are multiplied by, and what is then added to each class's.

    `ridge` has a last axis of 1. `divergences` are those of the classes' shapes from the pooled
    one. `neglect` is above 0 for a model that leaves out the correlations, whose evidence so counts
    more than once.
    """
    margins = _margins(spectrum, ridge, not neglect)
    gaps, variances, distances, weights, noise = (each[..., 0] for each in margins)
    i, j = _pairs(spectrum.rows.shape[-1])
    shapes = divergences[..., i] + divergences[..., j]
    variances = np.maximum(variances, noise * np.minimum(distances, 1))
    # Classes that seem to coincide still lie about a standard error apart.
    gaps = np.sqrt(np.square(np.maximum(gaps, 0)) + 0.1 * variances * noise) + shapes
    variances += shapes
    separations = gaps**2 / variances / 4
    caution = (neglect + _CAUTION / np.sqrt(spectrum.degrees))[..., None]
    weights = weights / (1 + separations)  # the pairs that overlap decide the loss
    slopes = gaps / variances / (1 + caution * separations)
    sharpness = (weights * slopes).sum(axis=-1) / weights.sum(axis=-1)
    # The mean of a small class is far from its true one, and so from its new rows.
    return sharpness, sharpness[..., None] * distances / spectrum.rows / 2


def believed_sizes(sizes: Floats, degrees: Floats, doubt: float = 1) -> tuple[Floats, Floats]:
    """The logarithms of the classes' sizes, drawn towards their mean by `doubt` times as usual.

    Then those for their targets, which need more evidence: most directions may rest on them.
    """
    logs = np.log(np.maximum(sizes, 1e-3))
    total = np.maximum(degrees.sum(axis=-1, keepdims=True), NEGLIGIBLE)
    logs -= (degrees * logs).sum(axis=-1, keepdims=True) / total
    others = np.maximum(np.count_nonzero(degrees, axis=-1, keepdims=True) - 1, 1)
    evidence = (degrees * logs**2).sum(axis=-1, keepdims=True) / others / doubt
    believed = logs * evidence / (evidence + _SIZE_DOUBT) * degrees / (degrees + 2 * doubt)
    left = np.square((degrees * believed**2).sum(axis=-1, keepdims=True) / others / doubt)
    return believed, believed * left / (left + _SIZE_DOUBT)
