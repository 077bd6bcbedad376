"""Gaussians on some of their columns, where every row may keep other columns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gda._base.locks import cached_property
from gda._base.typing import Floats, Indices, Mask
from gda.gaussians.covariances import Covariances
from gda.gaussians.formula import Scores, compares_classes
from gda.gaussians.gaussians import Columns, Gaussians

#: A batch's arrays stay in the second-level cache.
BATCH_NUMBERS = 1 << 17
# A subtraction may cancel a number this many times its result, and leave 1e-10.
_MOST_CANCELLED = 1e5
# For the models of some columns; one is kept whatever its size.
_CACHE_BYTES = 16 << 20


class Group(NamedTuple):
    """Rows to score together, and for each of them the columns that it keeps.

    If it `is_common`, one row of `kept` stands for all, and a model of those columns repays itself.
    """

    rows: Indices
    kept: Mask
    is_common: bool = False


class Terms(NamedTuple):
    """Minus half the squared distance to each class is `by_class + common`."""

    by_class: Floats  # (n, K)
    log_determinants: Floats  # (n, G)
    common: Floats | float = 0.0  # (n, 1)


class Marginals(ABC):
    """Each structure of covariances has its own way to find the `Terms` of a `Group`."""

    def __init__(self, gaussians: Gaussians) -> None:
        self.gaussians = gaussians

    @abstractmethod
    def groups(self, rows: Floats) -> Iterator[Group]:
        """Sort rows that have NaN for what they lack."""

    @abstractmethod
    def _terms(self, rows: Floats, kept: Mask, any_origin: bool) -> Terms:
        """Without `any_origin`, linear terms are measured from the Gaussians' centre."""

    def scores(self, scores: Scores, rows: Floats, kept: Mask) -> tuple[Floats, Floats]:
        """(n, K) each: the scores without their priors, and minus half the squared distances."""
        terms = self._terms(rows, kept, scores != "decision")
        closeness = np.minimum(terms.by_class + terms.common, 0)
        if scores == "distance":
            return closeness, closeness
        g, sizes = self.gaussians, np.count_nonzero(kept, axis=1, keepdims=True)
        if compares_classes(scores):
            compared = terms.by_class + g.log_heights(terms.log_determinants)
            if g.calibration is not None:
                compared = compared / g.temperature + g.biases * (sizes / max(g.n_used, 1))
            return compared, closeness
        return closeness - 0.5 * (terms.log_determinants + sizes * np.log(2 * np.pi)), closeness

    @cached_property
    def on(self) -> Callable[[bytes], Gaussians]:
        """The Gaussians of some columns alone, from the bytes of their mask."""
        g, whole = self.gaussians, self._whole

        @lru_cache(max(1, _CACHE_BYTES // (4 * (whole.nbytes + g.means.nbytes) + 2**16)))
        def on(kept: bytes) -> Gaussians:
            columns = np.flatnonzero(np.frombuffer(kept, dtype=bool))
            every = Columns.every(len(columns))
            covariances = whole.select(columns).factor_on(every.used)
            calibration = g.calibration and g.calibration.for_share(len(columns) / g.n_used)
            means = g.means.take(columns, 1)
            return covariances.gaussians(means, g.priors, g.present, every, calibration)

        return on

    def expected_gaps(self, gaps: Floats, group: Group) -> Floats:
        """Under the first covariance, the gaps from a mean that a common group's own imply."""
        kept, block = group.kept[0], self.on(group.kept.tobytes()).covariances
        pulls = np.zeros(gaps.shape)
        pulls[:, kept] = block.solve(gaps.compress(kept, axis=1), 0)
        return self._whole.times(pulls, 0)

    @cached_property
    def deviations(self) -> Floats:
        """A typical standard deviation of each column; 0 for one that is never kept."""
        g, deviations = self.gaussians, self.gaussians.deviations.copy()
        deviations[g.columns.dependent] = g.columns.largest_parts(g.deviations)
        return deviations

    @property
    def _whole(self) -> Covariances:
        """The covariances, of every column that a row may keep."""
        return self.gaussians.covariances

    @cached_property
    def _reach(self) -> float:
        """The largest squared distance of a mean from where the quick routes measure rows."""
        centres = self.gaussians.whitened_means(self.gaussians.centre)
        return float(dots(centres, centres).max())

    @cached_property
    def _cancels_little(self) -> bool:
        """Whether the quick routes, which subtract large terms, keep enough digits."""
        inflation = self.gaussians.covariances.variance_inflation().max()
        return bool(max(self._reach, inflation) < _MOST_CANCELLED)


def dots(first: Floats, second: Floats) -> Floats:
    products: Floats = np.einsum("ni,ni->n", first, second)
    return products
