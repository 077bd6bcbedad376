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
from gda.fitting import check_has_weight, fit_model
from gda.gaussians import LinearGaussians, SharedCovariance
from gda.inputs import as_table, labelled_rows
from gda.moments import Moments
from gda.options import Options
from gda.saving import archive
from gda.scoring.outputs import COORDINATES, Output
from gda.scoring.scorable import Scorable
from gda.scoring.scorer import Scorer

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
    label = moments.classes if len(moments.classes) else np.zeros(1, np.int8)
    return moments.copy().add(
        labelled_rows(table, np.broadcast_to(label, table.n_rows), sample_weight)
    )


@archive.public
@dataclass(frozen=True, eq=False, repr=False)
class BackgroundModel(Scorable, archive.Saveable):
    """An immutable background, factored once, on first use. Safe to share between threads.

    Get one from ``Background.model_`` or `gda.load`.
    """

    _moments: Moments
    ridge: float

    def __post_init__(self) -> None:
        vars(self).update(classes=self._moments.classes, schema=self._moments.schema)
        checks.check_not_negative("ridge", self.ridge)
        if self._moments.kind not in SharedCovariance.made_from or len(self._moments.classes) > 1:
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
        check_has_weight(self._moments)
        sample = self._moments.statistics()
        covariance: Floats = sample.scatter.matrix(0) / (sample.degrees(1)[0] or 1)
        return covariance

    @property
    def name(self) -> str:
        return _NAME

    @cached_property
    def gaussians(self) -> LinearGaussians:
        """The background as an LDA of one class, which brings the rules for singular data."""
        check_has_weight(self._moments)
        moments, sample = self._moments, self._moments.statistics()
        degrees = sample.degrees(1)[0]
        ddof = int(degrees > 0)
        if self.ridge:
            sample.scatter.variances[:] += self.ridge * (degrees or sample.counts[0])
            moments = Moments.from_statistics(sample)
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
        return model.gaussians.as_linear()

    def _new_scorer(self, outputs: tuple[Output, ...], labels: Array) -> Scorer:
        return Scorer(self.gaussians.projecting(self.gaussians.covariances.whitener(0).T), outputs)

    def whiten(self, X: Data, *, out: Array | None = None) -> Array:
        """(n, p): centred coordinates in which ``covariance + ridge * I`` is the identity."""
        return self.result(COORDINATES, X, out, self._moments.n_threads)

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
        table = self.table(_as_rows(X_pos))
        if table.n_rows == 0:
            raise ValueError("X_pos has no rows; a detector needs at least one example")
        mean = self.gaussians.means[0]
        gap = np.zeros(len(mean))
        for start, stop, rows in table.arrays():
            table.check_finite(rows, range(start, stop), allow_nan=False)
            gap += (rows - mean).sum(axis=0) / table.n_rows
        w = self.gaussians.covariances.solve(gap, 0)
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
