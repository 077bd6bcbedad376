"""A model's numbers, gathered and put into words."""

from dataclasses import dataclass, fields, replace
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from gda._base.typing import Array, Floats
from gda.errors import listing
from gda.estimation import Estimate
from gda.gaussians import Gaussians
from gda.gaussians.correlated import ByClass
from gda.gaussians.shared import Shared
from gda.inputs import Schema
from gda.moments import Census, Moments, Statistics
from gda.moments.statistics import degrees_of_freedom
from gda.options import Options
from gda.summary.layout import Section, as_html, as_text, show
from gda.summary.statistics import ChiSquareTest, box_m, separation, wilks_lambda

# With fewer rows than this for each feature, a covariance's small eigenvalues are far too small.
_ROWS_PER_FEATURE = 5
_ILL_CONDITIONED = 1e8


class Feature(NamedTuple):
    """What one column adds to an LDA model."""

    name: int | str
    #: Wilks' lambda over its value without this column: the lower, the more the column adds.
    partial_lambda: float
    #: The F statistic of that ratio; None with shrinkage, or for given parameters.
    f_to_remove: float | None
    #: The share of the column's own variance that lies between the classes.
    between_share: float


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """A fitted model described. It prints as text, and shows as tables in a notebook.

    Attributes
    ----------
    model : str
        "LDA", "QDA" or "NaiveBayes".
    n_features : int
    n_rows, n_skipped : int or None
        The rows fitted, and the incomplete ones left out; None for given parameters.
    classes, counts, priors : ndarray of shape (K,)
        `counts` are total weights; None for given parameters.
    constant, dependent, separating : list
        Columns, by name or position. The first two kinds are left out of the model.
    shrinkage, condition_numbers : ndarray
        One for each covariance. A condition number is that of the correlation matrix.
    pooling, temperature : float
    advice : list of str
    eigenvalues, canonical_correlations : ndarray or None
        LDA: one for each discriminant direction.
    wilks_lambda : ChiSquareTest or None
        LDA: `statistic`, `chi_square`, `degrees_of_freedom` and `p_value` for equal means.
    features : list of Feature, or None
        LDA: the columns used, the one whose removal would cost the most first.
    box_m : ChiSquareTest or None
        QDA: the same for equal covariances, if none is singular.
    """

    model: str
    n_features: int
    n_rows: int | None
    n_skipped: int | None
    classes: Array
    counts: Floats | None
    priors: Floats
    constant: list[int | str]
    dependent: list[int | str]
    separating: list[int | str]
    shrinkage: Floats
    condition_numbers: Floats
    pooling: float
    temperature: float
    advice: list[str]
    eigenvalues: Floats | None = None
    canonical_correlations: Floats | None = None
    wilks_lambda: ChiSquareTest | None = None
    features: list[Feature] | None = None
    box_m: ChiSquareTest | None = None
    _tests_covariances: bool = False

    def to_dict(self) -> dict[str, Any]:
        """The attributes, as values that `json.dumps` takes."""
        names = [field.name for field in fields(self) if not field.name.startswith("_")]
        return {name: _plain(getattr(self, name)) for name in names}

    def __repr__(self) -> str:
        return as_text(self._sections())

    def __contains__(self, text: str) -> bool:
        return text in repr(self)

    def _repr_html_(self) -> str:
        return as_html(self._sections())

    def _sections(self) -> list[Section]:
        rows = "given parameters" if self.n_rows is None else f"{self.n_rows:,} rows"
        title = f"{self.model}: {len(self.classes)} classes, {self.n_features} features, {rows}"
        sections = [Section(title, self._class_table(), self._facts())]
        if self.eigenvalues is not None and self.canonical_correlations is not None:
            table = _table(
                ("direction", range(1, len(self.eigenvalues) + 1)),
                ("eigenvalue", self.eigenvalues.tolist()),
                ("share", (self.eigenvalues / (self.eigenvalues.sum() or 1)).tolist()),
                ("canonical correlation", self.canonical_correlations.tolist()),
            )
            test = _verdict("Wilks' lambda", self.wilks_lambda)
            sections.append(Section("Separation of the means", table, [test]))
        if self.features:
            titles = "feature", "partial lambda", "F to remove", "share between classes"
            table = _table(*zip(titles, zip(*self.features, strict=True), strict=True))
            sections.append(Section("Features, ranked by what each adds to the others", table))
        if self._tests_covariances:
            test = _verdict("Box's M", self.box_m)
            sections.append(Section("Difference of the covariances", notes=[test]))
        return [*sections, *[Section("Advice", notes=self.advice)] * bool(self.advice)]

    def _class_table(self) -> list[tuple[object, ...]]:
        columns = {"count": self.counts, "prior": self.priors}
        if len(self.shrinkage) > 1 and (self.shrinkage.any() or self.condition_numbers.max() > 1):
            columns |= {"shrinkage": self.shrinkage, "condition number": self.condition_numbers}
        numbers = [(name, each.tolist()) for name, each in columns.items() if each is not None]
        return _table(("class", map(str, self.classes.tolist())), *numbers)

    def _facts(self) -> list[str]:
        facts = []
        if self.n_skipped:
            facts.append(f"Incomplete rows skipped: {self.n_skipped:,}")
        if len(self.shrinkage) == 1:
            facts.append(f"Shrinkage: {show(self.shrinkage[0])}")
            facts.append(f"Condition number: {show(self.condition_numbers[0])}")
        if self.pooling:
            facts.append(f"Pooling: {show(self.pooling)}")
        if self.temperature != 1:
            facts.append(f"Temperature: {show(self.temperature)}")
        columns = {
            "Columns left out as constant": self.constant,
            "Columns left out as linear in the others": self.dependent,
            "Columns constant within classes, which separate them": self.separating,
        }
        return facts + [f"{why}: {listing(names, 20)}" for why, names in columns.items() if names]


def _table(*columns: tuple[str, Any]) -> list[tuple[object, ...]]:
    return list(zip(*([title, *values] for title, values in columns), strict=True))


def _verdict(name: str, test: ChiSquareTest | None) -> str:
    if test is None:
        return f"{name} is not defined: it needs two classes, each with a covariance of full rank"
    if test.p_value is None:
        return f"{name}: {show(test.statistic)}"
    tail = f"p = {test.p_value:.3g}" if test.p_value > 1e-300 else "p < 1e-300"
    return (
        f"{name}: {show(test.statistic)} (chi-square {show(test.chi_square)} on "
        f"{test.degrees_of_freedom:,} degrees of freedom, {tail})"
    )


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, ChiSquareTest | Feature):
        return {name: _plain(each) for name, each in value._asdict().items()}
    if isinstance(value, list):
        return [_plain(each) for each in value]
    return value if isinstance(value, str | int | float | None) else str(value)


def summarise(
    estimate: Estimate,
    classes: Array,
    options: Options,
    schema: Schema,
    census: Census | None,
    moments: Moments | None,
) -> Summary:
    """Describe the parts of a `Model`."""
    fitted, shrinkage, separating, *_ = estimate
    summary = Summary(
        model=options.name,
        n_features=schema.n_features,
        n_rows=None if census is None else census.n_rows - census.n_skipped,
        n_skipped=None if census is None else census.n_skipped,
        classes=classes,
        counts=None if census is None else census.counts,
        priors=fitted.priors,
        constant=[schema.column(j) for j in fitted.columns.constant.tolist()],
        dependent=[schema.column(j) for j in fitted.columns.dependent.tolist()],
        separating=[schema.column(j) for j in np.flatnonzero(separating).tolist()],
        shrinkage=shrinkage,
        condition_numbers=fitted.covariances.condition_numbers(fitted.used),
        pooling=float(options.pooling or estimate.pooling),
        temperature=fitted.temperature,
        advice=[],
    )
    if census is not None:
        summary = replace(summary, advice=_advice(summary, fitted, _sizes(census)))
    return _with_tests(fitted.covariances, summary, fitted, moments, census, options.ddof, schema)


def _sizes(sample: Census | Statistics) -> Floats:
    """The rows of each class that has any. Weights below 1 are shares of a row, not counts."""
    return sample.rows[sample.counts > 0]


@singledispatch
def _with_tests(covariances: object, summary: Summary, *_: Any) -> Summary:
    """Add the classical statistics that go with this structure of covariances."""
    return summary


@_with_tests.register
def _with_box_m(
    _: ByClass, summary: Summary, fitted: Gaussians, moments: Moments | None, *__: Any
) -> Summary:
    if moments is None:
        return summary
    sample = moments.statistics()
    scatter = sample.scatter.take(np.flatnonzero(fitted.present))
    scatter.scale(1 / sample.row_weights[fitted.present])
    test = box_m(scatter, _sizes(sample), fitted.used)
    return replace(summary, box_m=test, _tests_covariances=True)


@_with_tests.register
def _with_separation(
    _: Shared,
    summary: Summary,
    fitted: Gaussians,
    __: Moments | None,
    sample: Census | None,
    ddof: float,
    schema: Schema,
) -> Summary:
    weights = fitted.priors
    if sample is not None:
        weights = sample.counts / (degrees_of_freedom(*sample[:2], ddof).sum() or 1)
    sizes = None if sample is None or summary.shrinkage[0] else _sizes(sample)
    eigenvalues, partials, shares = separation(fitted, weights)
    statistics = [None] * len(partials)
    if sizes is not None and len(sizes) > 1:
        degrees = max(sizes.sum() - len(sizes) - fitted.n_used + 1, 0)
        statistics = ((1 / partials - 1) * degrees / (len(sizes) - 1)).tolist()
    return replace(
        summary,
        eigenvalues=eigenvalues,
        canonical_correlations=np.sqrt(eigenvalues / (1 + eigenvalues)),
        wilks_lambda=wilks_lambda(eigenvalues, fitted.n_used, sizes),
        features=[
            Feature(schema.column(j), float(partials[j]), statistics[j], float(shares[j]))
            for j in partials.argsort(kind="stable")
            if fitted.used[j]
        ],
    )


def _advice(summary: Summary, fitted: Gaussians, sizes: Floats) -> list[str]:
    advice, covariances, p = [], fitted.covariances, fitted.n_used
    owners = covariances.owners(len(fitted.means))[fitted.present]
    behind = np.bincount(owners, sizes)[owners]
    if (few := behind < _ROWS_PER_FEATURE * max(covariances.rows_needed(p), 2)).any():
        whose = f"{sizes.sum():,.0f} rows are few"
        if len(covariances) > 1:
            whose = f"Class {listing(summary.classes[fitted.present][few].tolist())} has few rows"
        plain = not (summary.shrinkage.any() or summary.pooling)
        way_out = "try shrinkage='auto'" if plain else "RDACV can tune the amounts"
        advice.append(f"{whose} for {p} features: {way_out}.")
    if summary.condition_numbers.max() > _ILL_CONDITIONED:
        advice.append(
            "Some columns are nearly linear in the others, so small changes in a row can move "
            "its probabilities far: drop them, or use shrinkage."
        )
    if summary.separating:
        advice.append(
            f"Column {listing(summary.separating)} separates classes on its own: check that it "
            "was not derived from the label."
        )
    return advice
