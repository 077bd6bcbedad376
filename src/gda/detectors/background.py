"""One Gaussian for everything that is not sought, and the detectors that it makes cheap.

After Hariharan, Malik and Ramanan (2012), "Discriminative decorrelation for clustering and
classification".
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from gda._base import checks
from gda._base.locks import cached_property
from gda._base.typing import Array, Data, Floats
from gda.errors import SingularCovarianceWarning, warn
from gda.estimation import Estimate, estimate
from gda.estimation.policy import sample_of
from gda.fitting import check_has_weight, check_streamable
from gda.fitting.first_release import first_estimate
from gda.gaussians import Columns, Gaussians, LinearGaussians, SharedCovariance
from gda.inputs import LabelledRows, as_table, labelled_rows
from gda.moments import Moments
from gda.options import Options
from gda.saving import archive
from gda.scoring.by_size import sized
from gda.scoring.incomplete import ExpectingScorer
from gda.scoring.outputs import COORDINATES, Output
from gda.scoring.scorable import Scorable
from gda.scoring.scorer import Scorer, Scoring

_NAME = "Background"


def _as_rows(examples: Data) -> Data:
    """One vector or one window of cells is one row, and a stack of windows is a row for each."""
    if not isinstance(examples, np.ndarray | list | tuple) or np.ndim(examples) not in (1, 3, 4):
        return examples
    examples = np.asanyarray(examples)
    n_rows = len(examples) if examples.ndim == 4 else 1
    return examples.reshape(n_rows, math.prod(examples.shape[-3:]))


def unlabelled_rows(moments: Moments, X: Data, sample_weight: Data) -> LabelledRows:
    """Rows to add to these moments."""
    table = as_table(X)
    if moments.n_features:
        moments.schema.check(table.schema, _NAME)
    label = moments.classes if len(moments.classes) else np.zeros(1, np.int8)
    labels = np.broadcast_to(label, table.n_rows)
    return labelled_rows(table, labels, sample_weight, moments.nodata)


def _with_ridge(moments: Moments, options: Options, ridge: float) -> Estimate:
    """By default the ridge is all the help that it gets, unless that leaves it singular."""
    sample, ones = sample_of(moments, options), np.ones((1, moments.n_features))
    found = sample.estimate(sample.covariances, Columns.of(ones[0] > 0), np.zeros(1), np.ones(1))
    if options.shrinkage:
        found = estimate(moments, options)
    covariances = found.gaussians.covariances.copy()
    covariances.add_variances(ones, np.array([ridge]))
    if covariances.factor_on(ones[0] > 0, moments.n_threads).factors.singular[0]:
        return found if options.shrinkage else estimate(moments, options)  # it is lost in rounding
    every = Columns.every(moments.n_features)
    return found._replace(
        gaussians=replace(found.gaussians, covariances=covariances, columns=every)
    )


@archive.public
@dataclass(frozen=True, eq=False, repr=False)
class BackgroundModel(Scorable, archive.Saveable):
    """An immutable background, factored once, on first use. Safe to share between threads.

    Get one from ``Background.model_`` or `gda.load`.
    """

    _moments: Moments
    ridge: float
    shrinkage: float | str | None = None
    #: The format version whose estimate it keeps.
    _policy: int = archive.FORMAT_VERSION

    def __post_init__(self) -> None:
        vars(self).update(
            classes=self._moments.classes, schema=self._moments.schema, nodata=self._moments.nodata
        )
        checks.check_not_negative("ridge", self.ridge)
        check_streamable(Options("lda", shrinkage=self.shrinkage))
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
    def estimate(self) -> Estimate:
        """The background as an LDA of one class, which brings the rules for few rows."""
        check_has_weight(self._moments)
        moments, degrees = self._moments, self._moments.statistics().degrees(1)[0]
        options = Options("lda", ddof=int(degrees > 0), shrinkage=self.shrinkage)
        if self._policy == 1:
            sample = moments.statistics()
            sample.scatter.add_variances(
                np.ones(1), self.ridge * np.array([degrees or sample.counts[0]])
            )
            found = first_estimate(moments.with_statistics(sample), options)
        else:
            found = (
                _with_ridge(moments, options, self.ridge)
                if self.ridge
                else estimate(moments, options)
            )
        if not found.gaussians.used.any():
            raise ValueError(
                f"no column varies over the {moments.n_rows} sample(s) of the background: give "
                "more rows, or a ridge above 0"
            )
        if found.warning:
            warn(found.warning, SingularCovarianceWarning)
        return found

    @property
    def gaussians(self) -> LinearGaussians:
        return self.estimate.gaussians.as_linear()

    def _new_scorer(self, outputs: tuple[Output, ...], labels: Array) -> Scoring:
        def scorer_for(gaussians: Gaussians) -> Scoring:
            scorer = Scorer(gaussians.as_linear().whitening(), outputs)
            lenient = self._moments.missing == "marginalize"
            return ExpectingScorer(scorer, gaussians.marginals) if lenient else scorer

        return sized(self.gaussians, scorer_for)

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
        w = self.gaussians.covariances.solve(gap[None], 0)[0]
        return w, -float(w @ (mean + gap / 2))

    def __repr__(self) -> str:
        sizes = f"{self._moments.n_rows:,} rows, {self._moments.n_features} features"
        return f"<BackgroundModel: {sizes}, ridge={self.ridge:g}>"

    def __getstate__(self) -> archive.State:
        fields = {
            "moments": self._moments.__getstate__(),
            "ridge": float(self.ridge),
            "shrinkage": self.shrinkage,
            "policy": self._policy,
        }
        return archive.stamp("BackgroundModel", fields)

    def __setstate__(self, state: archive.State) -> None:
        saved = archive.Fields(state, "BackgroundModel")
        moments = archive.from_state(Moments, saved["moments"])
        later = (saved["shrinkage"], saved.count("policy")) if saved.version > 1 else (None, 1)
        BackgroundModel.__init__(self, moments, float(saved["ridge"]), *later)
