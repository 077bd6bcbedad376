"""The arithmetic of a scatter's products: float64, or something quicker that gives as much.

Small integers multiply exactly. Float32 rounds, and is kept only where no probability would move
by more than 1e-5; docs/precision.md has the model of its error.
"""

import math
from typing import NamedTuple

import numpy as np

from gda import _core
from gda._base.dispatch import multiplies_integers, sums_with_blas
from gda._base.typing import Floats
from gda.gaussians import Covariances, SharedCovariance
from gda.gaussians.cholesky import reciprocal
from gda.inputs import Block, LabelledRows, take_rows
from gda.inputs.table import holds_small_integers
from gda.moments.class_sums import ClassSums

# So many multiplications repay a look at the rows, if those are this long.
_LEAST_PRODUCTS, _LEAST_COLUMNS = 2e7, 6
# Integers further than this from their class's centre fill a 32-bit sum too soon.
_FARTHEST = 8000
# The error of a float32 correlation r of n rows is about this times √((20 + 1000 r²) / n).
_ROUNDING, _UNCORRELATED, _CORRELATED = 0.4 * 2.0**-24, 20, 1000
# In a probability, with a margin; and how many deviations apart classes still contend for rows.
_TOLERATED, _CONTENDING = 8e-6, 8
_TAIL_ROWS, _LEAST_REACH = 400, 8
# Float32 holds the squares of differences between values this large.
_SMALLEST = 1e-10


def _suits(structure: type[Covariances], n: int, p: int) -> bool:
    is_large = p >= _LEAST_COLUMNS and n * p * (p + 8) / 2 >= _LEAST_PRODUCTS
    return is_large and not structure.fits_columns_apart and not sums_with_blas(p)


def _repays_checks(n: int, p: int, K: int, n_matrices: int) -> bool:
    """In cycles: what float32 saves, against the first rows and a factor of each matrix."""
    checks = 8e5 + 3000 * p + (1.5 * p + K) * p * p / 128 + 20 * K * p
    checks += (1 + n_matrices) * p * p * (p / 60 + 6)
    return n * p * (p + 24) / 128 > checks and n > 3 * p * n_matrices


def integer_centres(
    structure: type[Covariances], block: Block, codes: _core.Codes
) -> Floats | None:
    """By code, whole numbers near its mean. None unless the block suits integer products."""
    columns = block if isinstance(block, list) else [block]
    n, p = len(columns[0]), len(block) if isinstance(block, list) else block.shape[1]
    if not (_suits(structure, n, p) and multiplies_integers()):
        return None
    if not all(map(holds_small_integers, columns)):
        return None
    K = len(codes.distinct)
    if n < 32 * K:  # each class adds two rows in float64
        return None
    a, b, c = rows = take_rows(block, codes.examples(3).T.ravel()).reshape(3, K, p)
    medians: Floats = np.ascontiguousarray(
        np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    )
    return (
        medians
        if rows.max() - rows.min() < _FARTHEST or np.abs(rows - medians).max() < _FARTHEST
        else None
    )


class Float32(NamedTuple):
    """Products in float32, of rows whose `tails` make the rounding so many times worse."""

    #: Powers of two that bring the columns near enough to 1 for float32 to hold their squares.
    scale: Floats
    #: After scaling: a value further from its mean would round more than many rows together.
    reach: Floats
    tails: float

    @classmethod
    def if_promising(
        cls, structure: type[Covariances], rows: LabelledRows, n_threads: int
    ) -> "Float32 | None":
        """None unless the first few rows suggest that the sums of all will bear it."""
        table, labels, _ = rows
        n, p = table.n_rows, table.n_columns
        if not (table.float32 and _suits(structure, n, p) and _repays_checks(n, p, 1, 1)):
            return None
        size, degrees = max(p, _TAIL_ROWS // 2), 0
        while degrees < 1.4 * p + 32:
            if (size := size * 3 // 2 + 64) > n / 3:
                return None
            codes, values = labels.encode(0, size, 1)
            degrees = size - len(values)
        slots, (_, stop, block) = range(len(values)), next(table.blocks(size))
        n_matrices = len(structure.by_covariance(np.zeros(len(slots))))
        if stop < size or not _repays_checks(n, p, len(slots), n_matrices):
            return None
        first, some = _core.Sums(SharedCovariance.scatter, p, len(slots)), slice(_TAIL_ROWS)
        gaps = take_rows(block, some)
        exponents = np.frexp(np.fmax(gaps.max(axis=0), -gaps.min(axis=0)))[1]
        scale = np.ldexp(1.0, -exponents.clip(-125, 125) * (np.abs(exponents) > 20))
        unlimited = np.array([scale, np.full(p, np.inf)])
        if (
            first.accumulate(block, codes, slots, None, False, "float32", n_threads, unlimited)
            is None
        ):
            return None
        gaps = gaps * scale - first.export_means(codes.to_numpy()[some].tolist())
        # Log-odds grow with a row's distance, or with its square if each class has a matrix.
        tails = _tails(gaps, 1 if n_matrices > 1 else 0.5)
        # Few rows overstate the inflation by a known factor.
        bias = (degrees - p) / degrees / (1 - p * n_matrices / n)
        risk = _risks(tails, first.inflations(1), n / n_matrices)[0] * bias
        if not risk < _TOLERATED:
            return None
        squares = max(math.sqrt(n / n_matrices) / 2 * _TOLERATED / (risk + 1e-8), _LEAST_REACH**2)
        return cls(scale, np.sqrt(first.variances([0])[0] / degrees * squares), tails)

    def unscale(self, sums: ClassSums) -> None:
        for j in np.flatnonzero(self.scale != 1).tolist():
            sums.core.scale_column(j, 1 / self.scale[j])


def _risks(tails: float, inflations: Floats, n_rows: Floats | float) -> Floats:
    """By matrix: how far the probabilities of rows like the fit's may move."""
    total, largest, correlated = inflations.T
    squares = _UNCORRELATED * np.square(total)
    squares += _CORRELATED * (correlated + np.square(_CONTENDING * largest))
    risks: Floats = _ROUNDING * tails * np.sqrt(squares / n_rows)
    return risks


def bears_float32(
    sums: ClassSums, n_threads: int, tails: float = 1, n_rows: Floats | None = None
) -> bool:
    """Whether these sums serve any model as float64's would.

    By matrix, they have the rounding of a sum of `n_rows`: their own, unless given.
    """
    core, slots = sums.core, list(range(len(sums.labels)))
    counts, means = core.export_weights(slots)[0], core.means[: len(slots), 0]
    behind = sums.structure.by_covariance(counts)
    variances = core.variances(slots) * reciprocal(behind)[:, None]
    doubtful = (variances < _SMALLEST**2).any(axis=0)
    sizes = np.where(
        variances[:, doubtful] > 0, np.sqrt(variances[:, doubtful]), means[:, doubtful]
    )
    if np.count_nonzero((sizes != 0) & (np.abs(sizes) < _SMALLEST)):
        return False
    # A rare value can only be told from exact moments.
    if (
        len(behind) > 1
        and _core.weakness(counts, means.copy(), variances, 0 * variances, 1.1, 1e3) is not None
    ):
        return False
    inflations = core.inflations(n_threads)[: len(behind)]
    return bool(_risks(tails, inflations, behind if n_rows is None else n_rows).max() < _TOLERATED)


def _tails(gaps: Floats, power: float) -> float:
    """How far the furthest row lies out; and the kurtosis, since spikes round unevenly."""
    squares = np.square(gaps, out=gaps)
    units = reciprocal(squares.mean(axis=0))
    distances, n_used = squares @ units, max(int(np.count_nonzero(units)), 1)
    kurtosis = np.einsum("ij,ij->j", squares, squares) @ np.square(units) / n_used / len(gaps)
    return float((distances.max() / n_used) ** power * math.sqrt(max(kurtosis / 3, 1)))
