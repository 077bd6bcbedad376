"""One Gaussian for everything that is not sought, and the detectors that it makes cheap.

After Hariharan, Malik and Ramanan (2012), "Discriminative decorrelation for clustering and
classification".
"""

import math
from dataclasses import dataclass

import numpy as np

from gda._base import checks
from gda._base.locks import cached_property
from gda._base.typing import Array, Data, Floats
from gda.errors import SingularCovarianceWarning, warn
from gda.estimation.pooling import degrees_of_freedom
from gda.fitting import check_has_weight, fit_model
from gda.gaussians import Gaussians
from gda.inputs import as_table
from gda.moments import Moments
from gda.options import Options
from gda.saving import archive
from gda.scoring.formulas import Formulas
from gda.scoring.scorer import DECISION, FormulaScorer

_NAME = "Background"


def _as_rows(examples: Data) -> Data:
    """One vector or one window of cells is one row, and a stack of windows is a row for each."""
    if not isinstance(examples, np.ndarray | list | tuple) or np.ndim(examples) not in (1, 3, 4):
        return examples
    examples = np.asanyarray(examples)
    n_rows = len(examples) if examples.ndim == 4 else 1
    return examples.reshape(n_rows, math.prod(examples.shape[-3:]))


def add_rows(moments: Moments, X: Data, sample_weight: Data) -> Moments:
    """New moments, with these unlabelled rows too."""
    table = as_table(X)
    if moments.n_features:
        moments.schema.check(table.schema, _NAME)
        table = table._replace(names=moments.feature_names)
    label = moments.classes if len(moments.classes) else np.zeros(1, np.int8)
    return moments.copy().update(table, np.broadcast_to(label, table.n_rows), sample_weight)


def known_moments(mean: Floats, covariance: Floats, n_rows: int) -> Moments:
    """The moments of so many unlabelled rows with this mean and covariance."""
    return _amended(
        add_rows(Moments("pooled"), mean[None], None),
        n_rows=n_rows,
        weights=np.full((1, 2), float(n_rows)),
        scatter=covariance * (n_rows - 1),
    )


def _amended(moments: Moments, **changes: object) -> Moments:
    """A copy in which some fields of the saved state are replaced."""
    return archive.from_state(Moments, moments.__getstate__() | changes)


@dataclass(frozen=True, eq=False, repr=False)
class BackgroundModel(archive.Saveable):
    """An immutable background, factored once, on first use. Safe to share between threads.

    Get one from ``Background.model_`` or `gda.load`.
    """

    _moments: Moments
    ridge: float

    def __post_init__(self) -> None:
        checks.check_not_negative("ridge", self.ridge)
        if self._moments.kind == "diagonal" or len(self._moments.classes) > 1:
            raise ValueError(
                "a background needs moments of a single class, with scatter='pooled' or 'class'"
            )

    @property
    def moments(self) -> Moments:
        """A copy of what it was fitted from, to train on or merge."""
        return self._moments.copy()

    @property
    def mean(self) -> Floats:
        """(p,): the mean of the rows."""
        check_has_weight(self._moments)
        mean: Floats = self._moments.means[0]
        return mean

    @property
    def covariance(self) -> Floats:
        """(p, p): the sample covariance, without the ridge."""
        p = len(self.mean)
        return self._moments.scatter.reshape(p, p) / (self._degrees or 1)

    @property
    def _degrees(self) -> float:
        return float(degrees_of_freedom(self._moments.counts, self._moments.squared_weights, 1)[0])

    @cached_property
    def gaussians(self) -> Gaussians:
        """The background as an LDA of one class, which brings the rules for singular data."""
        check_has_weight(self._moments)
        moments, ddof = self._moments, int(self._degrees > 0)
        if self.ridge:
            ridge = self.ridge * (self._degrees or moments.counts[0]) * np.eye(moments.n_features)
            moments = _amended(moments, scatter=moments.scatter + ridge)
        try:
            model = fit_model(moments, Options("lda", ddof=ddof, shrinkage=0))
        except ValueError:  # any cause but singularity is raised again
            model = fit_model(moments, Options("lda", ddof=ddof, shrinkage="auto"))
            warn(
                f"The covariance of {moments.n_rows} rows and {moments.n_features} columns is "
                f"singular. Shrank it by {model.shrinkage[0]:.3g} towards its diagonal; give more "
                "rows or a larger ridge to silence this warning.",
                SingularCovarianceWarning,
            )
        if not model.gaussians.used.any():
            raise ValueError(
                f"no column varies over the {moments.n_rows} sample(s) of the background: give "
                "more rows, or a ridge above 0"
            )
        return model.gaussians

    @cached_property
    def scorer(self) -> FormulaScorer:
        formula = Formulas(self.gaussians).projection(self.gaussians.whiteners[0].T)
        return FormulaScorer(formula, self._moments.classes, self._moments.schema, _NAME)

    def whiten(self, X: Data, *, out: Array | None = None) -> Array:
        """(n, p): centred coordinates in which ``covariance + ridge * I`` is the identity."""
        return self.scorer.score(DECISION, X, out, self._moments.n_threads)

    def detector(self, X_pos: Data) -> tuple[Floats, float]:
        """A linear detector of whatever these rows have in common.

        Parameters
        ----------
        X_pos : rows of shape (n, p), or one example of shape (p,)
            Or windows of feature maps, (n, height, width, C), or one such window.

        Returns
        -------
        w : ndarray of shape (p,)
            ``inverse(covariance + ridge * I) @ (X_pos.mean(axis=0) - mean)``.
        b : float
            Makes ``x @ w + b`` the log-likelihood ratio of the positives to the background: it is
            0 halfway between their means.
        """
        table = as_table(_as_rows(X_pos))
        self._moments.schema.check(table.schema, _NAME)
        if table.n_rows == 0:
            raise ValueError("X_pos has no rows; a detector needs at least one example")
        mean, whitener = self.gaussians.means[0], self.gaussians.whiteners[0]
        gap = np.zeros(len(mean))
        for start, stop, rows in table.arrays():
            table.check_finite(rows, range(start, stop), allow_nan=False)
            gap += (rows - mean).sum(axis=0) / table.n_rows
        w = whitener @ gap @ whitener
        return w, -float(w @ (mean + gap / 2))

    def __repr__(self) -> str:
        sizes = f"{self._moments.n_rows:,} rows, {self._moments.n_features} features"
        return f"<BackgroundModel: {sizes}, ridge={self.ridge:g}>"

    def __getstate__(self) -> archive.State:
        fields = {"moments": self._moments.__getstate__(), "ridge": float(self.ridge)}
        return archive.stamp("BackgroundModel", fields)

    def __setstate__(self, state: archive.State) -> None:
        saved = archive.Fields(state, "BackgroundModel")
        moments = archive.from_state(Moments, saved["moments"])
        BackgroundModel.__init__(self, moments, float(saved["ridge"]))
