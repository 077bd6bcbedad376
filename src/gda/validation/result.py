"""What cross-validation found."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gda._base.typing import Array, Floats
from gda.saving import archive

# Means of the same scores, taken in another order, must not differ.
_ROUNDING = 1e-10
_MOST_CLASSES_SHOWN = 12


@archive.public
@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """The result of `gda.cross_validate`. Shapes are without T if X has no third axis.

    Attributes
    ----------
    scores : ndarray
        (folds, T); (folds, T, T) by training and tested slice with `generalize`; or
        (folds, N, T) with `neighbours`.
    proba : ndarray of shape (n, T, K), or None
        Out of fold: the mean for a row that was held out several times, and NaN if it never was.
        None with `generalize` or `neighbours`, as is `confusion`.
    confusion : ndarray of shape (T, K, K), or None
        Held-out rows, by true and by predicted class.
    null : ndarray, or None
        `mean` for each permutation, along a first axis.
    classes : ndarray of shape (K,)
    estimator, scoring : str
    axes : tuple of str
        What the axes of `mean` stand for.
    """

    estimator: str
    scoring: str
    classes: Array
    axes: tuple[str, ...]
    scores: Floats
    proba: Floats | None
    confusion: Array | None
    null: Floats | None

    @property
    def mean(self) -> Any:
        """The scores' mean over the folds in which they are defined."""
        with np.errstate(invalid="ignore"):
            return np.nansum(self.scores, axis=0) / (~np.isnan(self.scores)).sum(axis=0)

    @property
    def class_errors(self) -> Floats | None:
        """(T, K): the share of each class's held-out rows that got another label."""
        if self.confusion is None:
            return None
        with np.errstate(invalid="ignore"):
            errors: Floats = 1 - self.confusion.diagonal(0, -2, -1) / self.confusion.sum(axis=-1)
        return errors

    @property
    def p_value(self) -> Any:
        """Like `mean`: the share of labellings, the true one included, that score as high."""
        if self.null is None:
            return None
        return self._share((~(self.null < self.mean - _ROUNDING)).sum(axis=0))

    @property
    def p_value_corrected(self) -> Any:
        """The same against each permutation's highest score, so that it holds for all at once."""
        if self.null is None:
            return None
        highest = np.sort(np.fmax.reduce(self.null.reshape(len(self.null), -1), axis=1))
        return self._share(len(highest) - highest.searchsorted(self.mean - _ROUNDING))

    def _share(self, as_high: Any) -> Any:
        assert self.null is not None
        return (1 + as_high) / (1 + len(self.null)) + 0 * self.mean

    def plot(self, times: Any = None, ax: Any = None) -> Any:
        """Draw the scores by fold, over the slices with the null band, or as a map. Returns `ax`.

        `times` are the slices' places along the axis; by default their numbers.
        """
        from gda.plot.scores import scores

        return scores(self, times, ax)

    def __repr__(self) -> str:
        sizes = [f"{len(self.scores):,} folds"]
        sizes += [
            f"{n:,} {name}s" for name, n in zip(self.axes, self.scores.shape[1:], strict=True)
        ]
        sizes += [] if self.null is None else [f"{len(self.null):,} permutations"]
        lines, means = [f"{self.estimator}: {', '.join(sizes)}"], self.mean
        best = np.unravel_index(np.nan_to_num(means, nan=-np.inf).argmax(), means.shape)
        folds = self.scores[(slice(None), *best)]
        spread = np.std(folds[~np.isnan(folds)]) if means[best] == means[best] else np.nan
        score = f"{means[best]:.4f} (sd {spread:.4f} over the folds)"
        if self.axes:
            place = ", ".join(f"{name} {i}" for name, i in zip(self.axes, best, strict=True))
            score = f"from {np.fmin.reduce(means, None):.4f} to {score}, at {place}"
        lines.append(f"{self.scoring}: {score}")
        if self.null is not None:
            test = f"p = {self.p_value[best]:.3g}"
            if self.axes:
                corrected = self.p_value_corrected
                count = f"{(corrected <= 0.05).sum():,} of {corrected.size:,} reach 0.05"
                test += f" there, or {corrected[best]:.3g} corrected, by which {count}"
            lines.append(test)
        if self.confusion is not None and len(self.classes) <= _MOST_CLASSES_SHOWN:
            lines += ["", *self._table(best)]
        return "\n".join(lines)

    def _table(self, best: tuple[Any, ...]) -> list[str]:
        assert self.confusion is not None
        assert self.class_errors is not None
        names = [*map(str, self.classes)]
        rows = zip(names, self.confusion[best].tolist(), self.class_errors[best], strict=True)
        cells = [["true \\ predicted", *names, "error"]]
        cells += [
            [name, *(f"{n:,.10g}" for n in counts), f"{error:.1%}"] for name, counts, error in rows
        ]
        first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
        return [
            "  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in cells
        ]
