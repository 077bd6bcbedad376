"""The moments of models that share their class counts, and the estimates of those models."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from gda._base.batch import ALONE, SplitBatchError, alone
from gda._base.grouping import split_by
from gda._base.typing import Array, Floats, Indices, Mask
from gda.estimation import Estimate, estimate
from gda.gaussians import Covariances
from gda.gaussians.linear import most_directions
from gda.gaussians.many import LEAST_SHARE, ManyShared, TrainingRows
from gda.inputs import Schema
from gda.moments import Statistics
from gda.options import Options

#: Fewer models than this are sooner fitted one by one.
LEAST_MODELS = 3
#: A variance that is a smaller share of the sum that it is left of has lost too many digits.
LEAST_LEFT = 1e-3

#: Makes a new scatter from the means and the further arrays of some models.
Scatter: TypeAlias = Callable[..., Covariances]


class Places(NamedTuple):
    """Of some models, along the two axes of their batch. The two broadcast to two axes."""

    first: Indices
    second: Indices

    @classmethod
    def every(cls, shape: tuple[int, ...]) -> "Places":
        return cls(np.arange(shape[0])[:, None], np.arange(shape[1])[None])

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.first), self.second.shape[1]

    def among(self, picks: Indices) -> "Places":
        """By their position once these are flattened."""
        return Places(*(np.broadcast_to(each, self.shape).ravel()[None, picks] for each in self))

    def of(self, array: Array, models: tuple[int, ...]) -> Array:
        """Their part of an array that broadcasts to a batch of that shape."""
        V, S = array.shape[:2]
        is_all = self.shape == models or V == S == 1
        return array if is_all else array[self.first % V, self.second % S]


class BatchMoments(NamedTuple):
    """The arrays have two leading axes of models, or broadcast to them."""

    classes: Array
    counts: Floats
    squared_weights: Floats
    n_rows: int
    means: Floats
    scatter: Scatter
    arrays: tuple[Floats, ...]
    #: For a rule of shrinkage that reads them.
    rows: TrainingRows | None = None

    def statistics(self) -> Statistics:
        scatter, schema = self.scatter(self.means, *self.arrays), Schema(self.means.shape[-1], None)
        return Statistics(*self[:3], self.means.view(), scatter, schema, self.n_rows)

    def of(self, places: Places) -> "BatchMoments":
        means, *arrays = (places.of(a, self.means.shape[:2]) for a in (self.means, *self.arrays))
        rows = self.rows and TrainingRows._make(
            places.of(a, self.means.shape[:2]) for a in self.rows
        )
        return self._replace(means=means, arrays=tuple(arrays), rows=rows)


def estimates(
    moments: BatchMoments, options: Options, is_sound: Mask
) -> Iterator[tuple[Places, Estimate | None]]:
    """Group by group. None stands for models that are to be fitted one by one, from their rows.

    So are those whose sums are not sound, and any that is refused: alone it can say why.
    """
    everyone = Places.every(is_sound.shape)
    most = most_directions(len(moments.classes), moments.means.shape[-1])
    is_plain = max(options.rank or 1, options.n_components or 1) <= most
    pending = _split(everyone, np.where(is_sound & is_plain, 0, ALONE))
    while pending:
        places, is_batch = pending.pop()
        found = None
        try:
            if is_batch and np.prod(places.shape) >= LEAST_MODELS:
                options.check_cost(len(moments.classes))
                options.check_width(moments.means.shape[-1])
                found = estimate(some := moments.of(places), options, some.rows)
                shares = found.gaussians.covariances.factors.least_shares
                alone(shares.min(axis=-1) < LEAST_SHARE)
                if options.rank and options.rank < most:
                    found = _reduced(found, options.rank, most)
        except SplitBatchError as split:
            pending += _split(places, split.groups)
            continue
        except ValueError:
            found = None
        yield places, found


def _reduced(found: Estimate, rank: int, most: int) -> Estimate:
    gaussians = found.gaussians
    assert isinstance(gaussians.covariances, ManyShared)
    means = gaussians.covariances.reduced_means(gaussians.priors, rank)
    calibration = gaussians.calibration and gaussians.calibration.for_share(rank / most)
    return found._replace(gaussians=replace(gaussians, means=means, calibration=calibration))


def _split(places: Places, groups: Indices) -> list[tuple[Places, bool]]:
    keys = np.broadcast_to(groups, places.shape).ravel()
    if keys.min() == keys.max():
        return [(places, keys[0] != ALONE)]
    return [(places.among(picks), keys[picks[0]] != ALONE) for picks in split_by(keys)]
