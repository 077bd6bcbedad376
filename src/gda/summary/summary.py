"""A model's numbers, gathered and put into words."""

from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from gda._base.typing import Array, Floats, Mask
from gda.errors import listing
from gda.estimation.pooling import degrees_of_freedom
from gda.gaussians import Gaussians
from gda.inputs import Schema
from gda.moments import Moments
from gda.options import Options
from gda.scoring.conditioning import condition_numbers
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
    pooling : float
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
    advice: list[str]
    eigenvalues: Floats | None = None
    canonical_correlations: Floats | None = None
    wilks_lambda: ChiSquareTest | None = None
    features: list[Feature] | None = None
    box_m: ChiSquareTest | None = None

    def to_dict(self) -> dict[str, Any]:
        """The attributes, as values that `json.dumps` takes."""
        return {field.name: _plain(getattr(self, field.name)) for field in fields(self)}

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
        if self.model == "QDA" and self.n_rows is not None:
            test = _verdict("Box's M", self.box_m)
            sections.append(Section("Difference of the covariances", notes=[test]))
        return [*sections, *[Section("Advice", notes=self.advice)] * bool(self.advice)]

    def _class_table(self) -> list[tuple[object, ...]]:
        columns = {"count": self.counts, "prior": self.priors}
        if self.model == "QDA":
            columns |= {"shrinkage": self.shrinkage, "condition number": self.condition_numbers}
        numbers = [(name, each.tolist()) for name, each in columns.items() if each is not None]
        return _table(("class", map(str, self.classes.tolist())), *numbers)

    def _facts(self) -> list[str]:
        facts = []
        if self.n_skipped:
            facts.append(f"Incomplete rows skipped: {self.n_skipped:,}")
        if self.model == "LDA":
            facts.append(f"Shrinkage: {show(self.shrinkage[0])}")
            facts.append(f"Condition number: {show(self.condition_numbers[0])}")
        if self.pooling:
            facts.append(f"Pooling: {show(self.pooling)}")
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
    fitted: Gaussians,
    classes: Array,
    options: Options,
    schema: Schema,
    shrinkage: Floats,
    separating: Mask,
    moments: Moments | None,
) -> Summary:
    """Describe the parts of a `Model`."""
    constant = np.setdiff1d(np.flatnonzero(~fitted.used), fitted.dependent)
    summary = Summary(
        model=options.name,
        n_features=schema.n_features,
        n_rows=None if moments is None else moments.n_rows - moments.n_skipped,
        n_skipped=None if moments is None else moments.n_skipped,
        classes=classes,
        counts=None if moments is None else moments.counts,
        priors=fitted.priors,
        constant=[schema.column(j) for j in constant.tolist()],
        dependent=[schema.column(j) for j in fitted.dependent.tolist()],
        separating=[schema.column(j) for j in np.flatnonzero(separating).tolist()],
        shrinkage=shrinkage,
        condition_numbers=condition_numbers(fitted),
        pooling=float(options.pooling),
        advice=[],
    )
    if moments is None:
        return (
            _with_separation(summary, fitted, schema, fitted.priors) if fitted.shared else summary
        )
    counts, squares, present = moments.counts, moments.squared_weights, fitted.present
    # Weights below 1 are shares of a row, not counts of rows.
    row_weights = np.minimum(1, squares[present] / counts[present])
    sizes = counts[present] / row_weights
    summary = replace(summary, advice=_advice(summary, fitted, sizes))
    if fitted.shared:
        weights = counts / (degrees_of_freedom(counts, squares, options.ddof).sum() or 1)
        return _with_separation(summary, fitted, schema, weights, None if shrinkage[0] else sizes)
    if fitted.diagonal:
        return summary
    scatter = moments.scatter[present]
    scatter /= row_weights[:, None, None]
    return replace(summary, box_m=box_m(scatter, sizes, fitted.used))


def _with_separation(
    summary: Summary,
    fitted: Gaussians,
    schema: Schema,
    weights: Floats,
    sizes: Floats | None = None,
) -> Summary:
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
    advice, p, plain = [], fitted.n_used, not (summary.shrinkage.any() or summary.pooling)
    few = sizes < _ROWS_PER_FEATURE * (2 if fitted.diagonal else p)
    whose = listing(summary.classes[fitted.present][few].tolist())
    if fitted.shared and sizes.sum() < _ROWS_PER_FEATURE * p:
        way_out = "try shrinkage='auto'" if plain else "check the shrinkage by cross-validation"
        advice.append(f"{sizes.sum():,.0f} rows are few for {p} features: {way_out}.")
    elif fitted.diagonal and few.any():
        advice.append(f"Class {whose} has few rows for variances of its own: try LDA.")
    elif not fitted.shared and few.any():
        way_out = "try LDA, or let RDACV choose" if plain else "RDACV can tune"
        advice.append(
            f"Class {whose} has few rows for {p} features: {way_out} pooling and shrinkage."
        )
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
