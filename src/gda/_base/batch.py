"""What lets one piece of code serve one model, or a batch of them along leading axes.

The models of a batch take the same branches. Where they would not, `SplitBatchError` says how to
group them, and whoever made the batch starts again with each group.
"""

from typing import Any, NoReturn, TypeAlias

import numpy as np

from gda._base.typing import Array, Indices, Mask

#: A float for one model. In a batch, an array with a last axis of 1, which broadcasts alike.
PerModel: TypeAlias = Any

#: The group of the models that are not to be in any batch.
ALONE = -1


class SplitBatchError(Exception):
    def __init__(self, groups: Indices) -> None:
        #: By model.
        self.groups = groups


def per_model(numbers: Array) -> PerModel:
    return numbers[..., None] if numbers.ndim else float(numbers)


def agreed(facts: Array, n_axes: int = 1) -> Any:
    """The facts that all the models share. One model's have `n_axes`."""
    if facts.ndim == n_axes:
        return facts
    shape = facts.shape[: facts.ndim - n_axes]
    first = facts[(0,) * len(shape)]
    if (facts == first).all():
        return first.copy()
    groups = np.unique(facts.reshape(np.prod(shape), -1), return_inverse=True, axis=0)[1]
    raise SplitBatchError(groups.reshape(shape))


def all_alone(models: tuple[int, ...]) -> NoReturn:
    raise SplitBatchError(np.full(models, ALONE))


def alone(models: Mask | np.bool_) -> None:
    """Take these models out of their batch, since what follows can serve only one at a time."""
    if models.ndim and models.any():
        raise SplitBatchError(np.where(models, ALONE, 0))
