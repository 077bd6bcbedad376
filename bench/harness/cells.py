"""One estimator on one data set, and the race of any of its methods against every peer."""

import warnings
from functools import cached_property, lru_cache, partial

import numpy as np

import gda
from harness.agreement import same_answers, same_fit
from harness.data import Shape, dataset
from peers import expert, scikit_learn
from peers.expert_fit import Linear, Quadratic
from peers.onnx_runtime import onnx_scorers

METHODS = ("fit", "predict", "predict_proba")
SCOREBOARD = [
    (shape, kind)
    for shape, kinds in {
        Shape(4_000_000, 2, 3): ("LDA", "QDA"),  # Qubit readout
        Shape(2_000_000, 12, 8): ("LDA", "QDA"),  # Satellite bands
        Shape(1_000_000, 32, 10): ("LDA", "QDA"),
        Shape(200_000, 128, 10): ("LDA", "QDA"),
        Shape(60_000, 768, 10): ("LDA", "QDA"),  # Embeddings
        Shape(100_000, 384, 1000): ("LDA",),
    }.items()
    for kind in kinds
]


def cell_name(shape, kind, dtype, method):
    return f"{shape} {kind} {dtype} {method}"


def fit_gda(kind, X, y, sample_weight=None, **options):
    """Fit, and make sure that nothing that scoring needs has been put off."""
    estimator = getattr(gda, kind)(**options).fit(X, y, sample_weight=sample_weight)
    assert estimator.model_ is not None
    return estimator


def as_textbook(kind, X, y):
    """No options, unless the rows are so few that gda would do more than its peers."""
    with warnings.catch_warnings(action="ignore"):
        return {"shrinkage": 0} if np.any(getattr(gda, kind)().fit(X, y).shrinkage_) else {}


def gda_job(kind, method, X, y, rows=None, **options):
    """A call of no arguments that fits, or that scores `rows` rows with a model fitted now."""
    options |= as_textbook(kind, X, y)
    if method == "fit":
        return partial(fit_gda, kind, X, y, **options)
    scored = X if rows is None else X[:rows]
    return partial(getattr(fit_gda(kind, X, y, **options), method), scored)


class Contest:
    """Everybody's fit of `kind` ("LDA" or "QDA") to one data set, each made once, on first need."""

    def __init__(self, kind, X, y, with_scikit_learn=True):
        self.kind, self.X, self.y = kind, X, y
        self.shape, self.dtype = Shape(*X.shape, int(y.max()) + 1), X.dtype.name
        self._scikit_learn = scikit_learn.estimators(kind) if with_scikit_learn else {}

    @cached_property
    def _fit(self):
        return partial(fit_gda, self.kind, **as_textbook(self.kind, self.X, self.y))

    @cached_property
    def ours(self):
        return self._fit(self.X, self.y)

    @cached_property
    def parameters(self):
        """The model that the NumPy and ONNX peers score with, fitted in full precision."""
        return expert.fit(self.kind, self.X.astype("float64", copy=False), self.y)

    @cached_property
    def _classifiers(self):
        classifiers = expert.classifiers(self.parameters, self.dtype)
        if self._scikit_learn:
            estimator = self._scikit_learn[scikit_learn.TUNED]
            if not hasattr(estimator, "classes_"):
                estimator.fit(self.X, self.y)
            classifiers[scikit_learn.DEFAULT] = self._as_classifier(estimator)
        return classifiers

    def _as_classifier(self, fitted):
        if isinstance(fitted, Linear | Quadratic):
            return next(iter(expert.classifiers(fitted, self.dtype).values()))
        return scikit_learn.as_scoring_peer(fitted, self.shape.n)

    def fitters(self):
        fitters = expert.fitters(self.kind, self.shape, self.dtype)
        return fitters | {name: each.fit for name, each in self._scikit_learn.items()}

    def scorers(self, method):
        """Each peer's `method`, as a function of X."""
        scorers = {name: getattr(each, method) for name, each in self._classifiers.items()}
        if self.kind == "LDA":
            scorers |= onnx_scorers(self.parameters.W, self.parameters.b, method, self.dtype)
        return scorers

    def race(self, race, table, case, method, rows=None, keep="", **options):
        """Race `method`, scoring the first `rows` rows, against peers whose names hold `keep`."""
        if method == "fit":
            data, agree = (self.X, self.y), same_fit(self.X, self._as_classifier)
            ours = self._fit
        else:
            data, agree = (self.X[:rows],), same_answers(method, self.dtype)
            ours = getattr(self.ours, method)

        def peers():
            functions = self.fitters() if method == "fit" else self.scorers(method)
            return {name: partial(each, *data) for name, each in functions.items() if keep in name}

        return race(table, case, partial(ours, *data), peers, agree=agree, **options)


@lru_cache(maxsize=1)
def contest_of(kind, shape, dtype="float64", with_scikit_learn=True):
    """The contest on a shape's usual data, kept while consecutive tests ask for it."""
    return Contest(kind, *dataset(shape, dtype), with_scikit_learn)


def scored_part(kind, method, shape, flops):
    """The shape with only as many rows as take about `flops` to score. A fit keeps them all."""
    n, p, K = shape
    rows = round(flops / (p * K * (2 if kind == "LDA" else p)), -2)
    return shape if method == "fit" else shape._replace(n=min(n, int(rows)))
