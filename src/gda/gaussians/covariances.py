"""What a stack of covariances can do, whatever its structure."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from gda import _core
from gda._base.typing import Floats, Indices, Mask
from gda.gaussians.axes import Axes, Frame
from gda.gaussians.cholesky import Factors
from gda.gaussians.gaussians import Gaussians
from gda.saving import archive

if TYPE_CHECKING:
    from gda.gaussians.marginals import Marginals

#: An array, or anything with its arithmetic, such as a value in an ONNX graph.
Values = TypeVar("Values", bound=Any)


class Downdate(NamedTuple):
    """In whitened coordinates, row i leaves the covariance ``diag(variances) - loss gap gap'``.

    It then lies ``stretch[i, k] gaps[i] + moves[k]`` from mean k.
    """

    gaps: Floats  # (n, p)
    variances: Floats  # (n, p), or (n, 1) if all are equal
    loss: Floats  # (n, 1)
    stretch: Floats  # (n, classes)
    moves: Floats  # (classes, p)


class Covariances(ABC):
    """G covariances, or scatter matrices, of p features: one for each class unless `Shared`.

    Estimation changes them in place. Once `factor` has run they are final, and can whiten. What
    estimation uses also serves a batch of models, along leading axes; see `many`.
    """

    #: How options and saved models call this structure, and the estimator that has it.
    kind: ClassVar[str]
    estimator: ClassVar[str]
    #: The options that only some structures take, as far as this one does.
    options: ClassVar[tuple[str, ...]]
    #: How moments call it, and the moments that it can be made from.
    scatter: ClassVar[str]
    made_from: ClassVar[tuple[str, ...]]
    #: The kernel that measures distances with `whiteners`, if the `distance_terms` need one.
    kernel: ClassVar[str]
    #: Whether its memory grows with the rows behind it, in place of the square of the columns.
    is_low_rank: ClassVar[bool] = False
    #: Whether each column can be fitted from the rows that have it, whatever else they lack.
    fits_columns_apart: ClassVar[bool] = False
    #: What to try when memory is short.
    if_too_large: ClassVar[str]

    #: The axes of one covariance in `values`.
    n_axes: ClassVar[int]

    values: Floats
    factors: Factors
    _has_saved_factors = False

    def __init__(self, values: Floats) -> None:
        self.values = values
        #: The whiteners as the kernels take them, by their precision, gain and units.
        self.plans: dict[tuple[bool, float, bytes], _core.Plan] = {}

    def __len__(self) -> int:
        return int(self.values.shape[-1 - self.n_axes])

    @property
    def nbytes(self) -> int:
        return self.values.nbytes

    # Size, and which class has which

    @classmethod
    @abstractmethod
    def shape_of_one(cls, p: int) -> tuple[int, ...]: ...

    @classmethod
    @abstractmethod
    def rows_needed(cls, p: int) -> int:
        """The fewest degrees of freedom that give one of full rank."""

    @classmethod
    def shape(cls, K: int, p: int) -> tuple[int, ...]:
        """As users see them."""
        return (K, *cls.shape_of_one(p))

    @classmethod
    def from_array(cls, array: Floats) -> Self:
        """From an array of that shape."""
        return cls(array)

    def as_seen(self, by_covariance: Floats) -> Any:
        """The values, or a number for each covariance, as users see them."""
        return by_covariance

    def owners(self, K: int) -> Indices:
        """The place of each class's covariance."""
        return np.arange(K)

    @classmethod
    def by_covariance(
        cls, by_class: Floats, classes: list[int] | Indices | slice = slice(None)
    ) -> Floats:
        """Totals over the rows behind the covariances of some classes, from those of all."""
        return by_class[classes]

    def typical_variances(self, present: Mask) -> Floats:
        """(p,): within a class."""
        typical: Floats = present @ self.variances / present.sum()
        return typical

    def gaussians(self, means: Floats, priors: Floats, present: Mask, *rest: Any) -> Gaussians:
        """The Gaussians that have these covariances, and the `rest` of their fields."""
        return Gaussians(means, priors, present, self, *rest)

    # Estimation

    @classmethod
    @abstractmethod
    def from_scatter(cls, scatter: "Covariances") -> "Covariances":
        """The part of `scatter` that this structure keeps, perhaps in the same memory."""

    def as_shared(self) -> "Covariances":
        """This stack of one, to serve all classes."""
        raise NotImplementedError

    def in_full(self) -> "Covariances":
        """The same, stored as their `values`."""
        return self

    def rows_to_repay_matrices(self) -> float:
        """From how many rows at a time they are sooner scored `in_full`, if they are not so."""
        return np.inf

    def for_factoring(self) -> "Covariances":
        """The same, in whichever form is the cheaper to factor and to score with."""
        return self

    @property
    @abstractmethod
    def variances(self) -> Floats:
        """(G, p): if they are stored `in_full`, a view that may be written to."""

    @abstractmethod
    def matrix(self, g: int) -> Floats:
        """(p, p)"""

    @abstractmethod
    def select(self, columns: Indices) -> "Covariances":
        """A copy, of these columns."""

    def take(self, places: Indices) -> Self:
        """A copy, of these covariances."""
        return type(self)(self.values.take(places, 0))

    @abstractmethod
    def axes(self, g: int, units: Floats) -> Axes | None:
        """Of covariance g, with its columns times `units`. None if they are its axes themselves."""

    def frame(self, centres: Floats, units: Floats) -> Frame | None:
        """The first's `axes`, with any more that some centres in those units need."""
        axes = self.axes(0, units)
        return None if axes is None else Frame(axes, centres, int(np.count_nonzero(units)))

    def check_semidefinite(self, name: str) -> None:
        """Refuse values that no rows could have given."""
        if (self.variances < 0).any():
            raise ValueError(f"{name} must not give a column a negative variance")

    def is_near(self, other: Self, slack: Floats) -> bool:
        """Whether each entry is within the product of its two columns' `slack` of the other's."""
        return bool((np.abs(self.variances - other.variances) <= np.square(slack)).all())

    def copy(self) -> Self:
        return type(self)(self.values.copy())

    def total(self, weights: Floats | None = None) -> Self:
        """A stack of one: their sum. Without weights, a stack of one is its own."""
        if weights is not None:
            one = self.values.shape[-self.n_axes :]
            sums = weights[..., None, :] @ self.values.reshape(
                *self.values.shape[: -self.n_axes], -1
            )
            return type(self)(sums.reshape(sums.shape[:-1] + one))
        if len(self) == 1:
            return self
        return type(self)(np.add.reduce(self.values, -1 - self.n_axes, keepdims=True))

    def scale(self, factors: Floats | float) -> Self:
        """Multiply each by its number."""
        is_array = isinstance(factors, np.ndarray)
        self.values *= factors[(..., *[None] * self.n_axes)] if is_array else factors  # type: ignore[index]
        return self

    @abstractmethod
    def scale_columns(self, factors: Floats) -> None:
        """(G, p): as if the rows behind each had been multiplied by these."""

    @abstractmethod
    def add_to(self, others: "Covariances", weights: Floats) -> None:
        """Add to each of the others its multiple of this stack of one."""

    def add_variances(self, variances: Floats, weights: Floats) -> None:
        """Add to each diagonal its multiple of these: one row for each, or one for all."""
        self.variances[:] += weights[..., None] * variances

    def add_matrix(self, matrix: Floats, weights: Floats) -> None:
        """Add to each its multiple of this. Only for full matrices."""
        raise NotImplementedError

    @abstractmethod
    def traces(self, lens: "Covariances") -> tuple[Floats, Floats]:
        """Of each, whitened by the lens, and of its square. A stack of one serves all."""

    @classmethod
    @abstractmethod
    def products_of(cls, rows: Floats) -> Floats:
        """The `values` that one row for each class adds to the scatter."""

    @staticmethod
    def sampling_error(traces: Floats, squares: Floats) -> Floats:
        """From those: n times the expected squared error of an estimate from n Gaussian rows."""
        return squares + traces**2

    @staticmethod
    def squared_sizes(rows: Floats) -> Floats:
        """By row: the squared norm of its product with itself, as far as the structure keeps it."""
        sizes: Floats = np.square(np.einsum("...j,...j->...", rows, rows))
        return sizes

    @abstractmethod
    def ranks(self, scales: Floats) -> Indices:
        """(G,): judged in the units of `scales` (G, p)."""

    def clear(self, columns: Mask) -> None:
        """Leave these columns no spread."""
        for axis in range(self.n_axes):
            self.values.swapaxes(-1, -1 - axis)[..., columns] = 0

    @abstractmethod
    def factor(self, scales: Floats, n_threads: int | None = 1) -> Self:
        """Find `factors`, judging rank in the units of `scales` (G, p); 0 leaves a column out."""

    def factor_on(self, used: Mask, n_threads: int | None = 1) -> Self:
        """`factor`, in units of their own deviations. A used column of no spread is singular."""
        variances = self.variances
        self.factor(np.sqrt(np.abs(variances)) * used, n_threads)
        if np.count_nonzero(cells := (variances <= 0) & used):
            flat = cells.any(axis=-1)
            self.factors.singular[flat], self.factors.least_shares[flat] = True, 0
        return self

    # Whitening

    @abstractmethod
    def whiten(self, gaps: Values, g: int) -> Values:
        """Rows of gaps from a mean, in coordinates where covariance g is the identity."""

    @abstractmethod
    def whiten_each(self, gaps: Floats) -> Floats:
        """(K, p): row k, whitened by the covariance of class k."""

    def closeness(self, rows: Floats, means: Floats) -> Floats:
        """(rows, K): minus half the squared distances, up to a constant for each row."""
        whitened = (self.whiten(rows - means[..., k, None, :], k) for k in range(len(self)))
        lengths = np.array([np.einsum("...j,...j->...", each, each) for each in whitened])
        return np.asarray(np.moveaxis(lengths * -0.5, 0, -1))

    def whitener(self, g: int) -> Any:
        """(p, p), dense or sparse: what `whiten` multiplies a column vector by."""
        raise NotImplementedError

    def pull_back(self, weights: Floats, g: int) -> Floats:
        """Rows of weights for whitened coordinates, as weights for the features."""
        pulled: Floats = weights @ self.whitener(g)
        return pulled

    def solve(self, gaps: Floats, g: int) -> Floats:
        """Rows of gaps, times the inverse of covariance g."""
        return self.pull_back(self.whiten(gaps, g), g)

    def times(self, rows: Floats, g: int) -> Floats:
        """Rows, times covariance g."""
        return rows @ self.matrix(g)

    def distance_terms(self, means: Floats) -> dict[str, Any]:
        """Those of a `Formula` of minus half the squared distance to a mean for each."""
        return {"covariances": self, "centres": self.whiten_each(means)}

    def whitening_terms(self) -> dict[str, Any]:
        """Those of a `Formula` of the coordinates that the first's Cholesky factor gives."""
        whitener = self.whitener(0)
        return {"weights": whitener, "intercepts": np.zeros(len(whitener))}

    @abstractmethod
    def colour(self, noise: Floats, classes: Indices) -> Iterator[tuple[Any, Floats]]:
        """Give white rows the covariances of their classes: some places and rows at a time."""

    def largest_stretches(self, units: Floats) -> tuple[float, float]:
        """For a `kernel` and features in these units, over all the whiteners: the longest row, and
        a bound on how far the sizes of the entries can lengthen a row."""
        raise NotImplementedError

    @abstractmethod
    def inverse_variances(self) -> Floats:
        """(G, p): the diagonal of each inverse."""

    def variance_inflation(self) -> Floats:
        """(G, p): each column's variance over the part of it that the other columns leave."""
        inflation: Floats = self.inverse_variances() * self.variances
        return inflation

    @abstractmethod
    def condition_numbers(self, used: Mask) -> Floats:
        """(G,): each correlation matrix's largest eigenvalue over its smallest."""

    @staticmethod
    @abstractmethod
    def downdated(change: Downdate) -> tuple[Floats, Floats]:
        """For leave-one-out: the squared distances, and what the loss leaves of the determinant.

        That is the product of each row's shares, (n, 1) or (n, p).
        """

    def split_by_target(self, g: int, target: "Covariances", used: Mask) -> Any:
        """A whitener of covariance g that makes the `target` diagonal, and that diagonal.

        None if the structure has no such matrix.
        """
        return None

    # Incomplete rows

    @abstractmethod
    def marginals(self, gaussians: Gaussians) -> "Marginals":
        """What scores rows on some of the columns, for Gaussians with these covariances."""

    def log_variances(self, used: Mask) -> Floats | None:
        """(G, p): each column's part in the log determinants; None if columns are correlated."""
        return None

    # Saving

    def to_state(self) -> archive.State:
        state = {"form": "full", "covariances": self.packed(self.values)}
        if self._saves_factors():
            state["whiteners"] = self.packed(self.factors.whiteners)
            state["log_determinants"] = self.factors.log_determinants
        return state

    def _saves_factors(self) -> bool:
        """Those that another release found may differ from this one's in their last bits."""
        return self._has_saved_factors

    @staticmethod
    def packed(values: Floats) -> Floats:
        """Without what their structure implies."""
        return values

    @staticmethod
    def unpacked(saved: archive.Fields, name: str, G: int, p: int) -> Floats:
        return saved.floats(name, (G, p))

    @classmethod
    def from_state(cls, saved: archive.Fields, G: int, used: Mask) -> "Covariances":
        """Factored on the `used` columns."""
        return cls(cls.unpacked(saved, "covariances", G, len(used)))._restored(saved, used)

    def _restored(self, saved: archive.Fields, used: Mask) -> Self:
        """With the factors that were saved, or else the same ones found again."""
        if saved.get("whiteners") is None:
            if not self.factor_on(used, None).factors.least_shares.all():
                raise saved.damaged("covariances")
            return self
        whiteners, G = self._saved_whiteners(saved), len(self)
        logs = saved.floats("log_determinants", (G,))
        self.factors = Factors(whiteners, logs, np.ones(G), np.zeros(G, dtype=bool))
        self._has_saved_factors = True
        return self

    def _saved_whiteners(self, saved: archive.Fields) -> Floats:
        return saved.floats("whiteners", self.values.shape)
