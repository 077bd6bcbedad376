"""A linear classifier with no model of the rows: what logistic regression fits."""

from dataclasses import dataclass

import numpy as np

from gda._base.checks import check_nodata
from gda._base.machine import check_threads
from gda._base.typing import Array, Floats
from gda.gaussians import Formula
from gda.inputs import Schema
from gda.saving import archive
from gda.scoring.methods import ClassifierMethods
from gda.scoring.outputs import Output
from gda.scoring.scorable import Scorable
from gda.scoring.scorer import Scorer


@archive.public
@dataclass(frozen=True, eq=False, repr=False)
class LinearModel(ClassifierMethods, Scorable, archive.Saveable):
    """The softmax of ``(X - origin) @ weights.T + intercepts``. Safe to share between threads.

    Get one from ``LogisticRegression.model_`` or `gda.load`.

    Attributes
    ----------
    classes : ndarray of shape (K,)
    origin : ndarray of shape (p,)
        A point near the boundaries. Scoring from there keeps the digits of offset columns.
    deviations : ndarray of shape (p,)
        Of the training rows; 0 for a constant column, which is ignored.
    weights : ndarray of shape (K, p)
    intercepts : ndarray of shape (K,)
        Minus infinity for a class whose rows all had weight 0.
    """

    classes: Array
    schema: Schema
    origin: Floats
    deviations: Floats
    weights: Floats
    intercepts: Floats
    n_threads: int | None = None
    nodata: float | None = None

    def __post_init__(self) -> None:
        check_threads(self.n_threads)
        check_nodata(self.nodata)
        for array in (self.classes, self.origin, self.deviations, self.weights, self.intercepts):
            array.setflags(write=False)

    @property
    def formula(self) -> Formula:
        present = self.intercepts > -np.inf
        return Formula(
            self.origin,
            self.deviations,
            squared_norm=float(np.count_nonzero(self.deviations)),
            offsets=np.where(present, 0.0, -np.inf),
            weights=self.weights,
            intercepts=np.where(present, self.intercepts, 0.0),
        )

    @property
    def name(self) -> str:
        return "LogisticRegression"

    def _model(self) -> "LinearModel":
        return self

    def _new_scorer(self, outputs: tuple[Output, ...], labels: Array) -> Scorer:
        return Scorer(self.formula, outputs, labels)

    @property
    def coef(self) -> Floats:
        """(K, p), or (1, p) for two classes; the decisions are ``X @ coef.T + intercept``."""
        return decision_rows(self.weights)

    @property
    def intercept(self) -> Floats:
        """(K,), or (1,) for two classes."""
        return decision_rows(self.intercepts - self.weights @ self.origin)

    def __repr__(self) -> str:
        return f"<LinearModel: {len(self.classes)} classes, {self.n_features} features>"

    def __getstate__(self) -> archive.State:
        fields = {
            "classes": self.classes,
            "n_features": self.n_features,
            "feature_names": self.feature_names,
            "origin": self.origin,
            "deviations": self.deviations,
            "weights": self.weights,
            "intercepts": self.intercepts,
            "n_threads": self.n_threads,
            "nodata": archive.real(self.nodata),
        }
        return archive.stamp("LinearModel", fields)

    def __setstate__(self, state: archive.State) -> None:
        saved = archive.Fields(state, "LinearModel")
        classes, p = saved.labels("classes"), saved.count("n_features", least=1)
        intercepts = saved.array("intercepts", np.float64, classes.shape)
        if not np.isfinite(intercepts.max(initial=-np.inf)):
            raise saved.damaged("intercepts")
        LinearModel.__init__(
            self,
            classes,
            Schema(p, saved.names("feature_names", p)),
            saved.floats("origin", (p,)),
            saved.floats("deviations", (p,)),
            saved.floats("weights", (len(classes), p)),
            intercepts,
            saved["n_threads"],
            saved.real("nodata"),
        )


def decision_rows(by_class: Floats) -> Floats:
    """A term of each class's score in scikit-learn's shape: two classes give their difference."""
    return by_class[1:] - by_class[:1] if len(by_class) == 2 else by_class.copy()
