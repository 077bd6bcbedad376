"""Covariances as a diagonal plus the products of some rows, for rows that are fewer than columns.

Estimation only changes the weights and scales of the `Term`s, so the rows are stored once, and are
those of the moments. With n of them, nothing here takes over O(n² p) time or O(n p) memory.
"""

import copy
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

import numpy as np

from gda._base.grouping import split_by
from gda._base.locks import cached_property
from gda._base.machine import check_memory
from gda._base.typing import Array, Floats, Indices, Mask
from gda.gaussians.axes import Axes, Strip, products, stacked, weights_of
from gda.gaussians.cholesky import RANK_TOLERANCE, Factors, factorise, reciprocal
from gda.gaussians.correlated import ByClass, Correlated, Pooled
from gda.gaussians.covariances import Covariances
from gda.gaussians.dense import ClassCovariances, Dense, SharedCovariance
from gda.gaussians.diagonal import DiagonalCovariances
from gda.gaussians.gaussians import Columns
from gda.gaussians.spectral import Spectral
from gda.gaussians.staircase import Staircase
from gda.gaussians.terms import Rows, SharedAxes, Term
from gda.saving import archive

# In bytes: matrices that are the faster for any number of rows, and cost nothing to keep.
_SMALL_MATRICES = 2 << 20
_MOST_STEPS = 300


class LowRank(Correlated):
    """Covariance g is its `terms` plus the diagonal ``sizes[g] * diagonals[g]``.

    One row of `diagonals` may serve all. Arrays are replaced and never written to.
    """

    is_low_rank = True
    dense: ClassVar[type[Dense]]

    #: Once factored: by covariance, its inverse and its place there.
    _inverses: list[tuple[Spectral, int]]
    #: The axes of all the rows, if the inverses rest on them, and their `ratio`.
    _shared: tuple[SharedAxes, float] | None = None

    def __init__(self, terms: list[Term], sizes: Floats, diagonals: Floats) -> None:
        self.terms, self.sizes, self.diagonals = terms, sizes, diagonals

    @classmethod
    def of_rows(cls, rows: Rows, weights: Floats) -> Self:
        """With (G, groups) `weights`, and no diagonal."""
        ones = np.ones((1, rows.values.shape[1]))
        return cls([Term(rows, weights, ones)], np.zeros(len(weights)), ones)

    @classmethod
    def of_scatter(cls, values: Floats, bounds: Indices) -> Self:
        """From rows in the order of their classes, which change at the `bounds`."""
        return cls.of_rows(Rows(values, bounds), np.eye(len(bounds) - 1))

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def nbytes(self) -> int:
        return sum(term.rows.values.nbytes for term in self.terms)

    def _diagonal(self, g: int) -> Floats:
        diagonal: Floats = self.sizes[g] * self.diagonals[g % len(self.diagonals)]
        return diagonal

    def _strips(self, g: int) -> list[Strip]:
        strips = [term.strip(g) for term in self.terms]
        return [strip for strip in strips if len(strip.values)] or strips[:1]

    def _replace(self, terms: list[Term], sizes: Floats, diagonals: Floats) -> None:
        vars(self).clear()
        self.terms, self.sizes, self.diagonals = terms, sizes, diagonals

    # Other forms

    def as_shared(self) -> "SharedLowRank":
        return SharedLowRank(self.terms, self.sizes, self.diagonals)

    @property
    def values(self) -> Floats:  # type: ignore[override]
        return self._on(np.arange(self.diagonals.shape[1]))

    def _on(self, columns: Indices) -> Floats:
        G, p = len(self), len(columns)
        check_memory(8 * (G + 1) * p * p, f"A matrix of {p:,} features", "Select fewer.")
        matrices = np.empty((G, p, p))
        for g, matrix in enumerate(matrices):
            matrix[:] = products(self._strips(g), columns)
            np.einsum("ii->i", matrix)[:] += self._diagonal(g)[columns]
        return matrices

    def matrix(self, g: int) -> Floats:
        matrix: Floats = self.take(np.array([g])).values[0]
        return matrix

    def in_full(self) -> Dense:
        return self.dense(self.values)

    def rows_to_repay_matrices(self) -> float:
        G, p = len(self), self.diagonals.shape[1]
        if 8 * G * p * p <= _SMALL_MATRICES:
            return 0
        # In products for each column of a row. The kernels do two in the time of NumPy's one.
        rows, passes = self.nbytes / 8 / p, 1 if self._shared else G
        is_cheaper = G * p / 4 < passes * (100 + rows) + rows * rows / p
        return 2 * G * p if is_cheaper else np.inf  # the rows are then larger than the matrices

    def for_factoring(self) -> Covariances:
        n_rows = sum(len(weights_of(self._strips(g))) for g in range(len(self)))
        is_full = n_rows >= len(self) * self.diagonals.shape[1]
        return self.in_full() if is_full and not self._shares_axes() else self

    def select(self, columns: Indices) -> Covariances:
        are_few = len(columns) <= max(len(weights_of(self._strips(g))) for g in range(len(self)))
        is_small = 8 * len(self) * len(columns) ** 2 <= self.nbytes
        if are_few and (is_small or not self._shares_axes()):
            return self.dense(self._on(columns))
        chosen = {
            id(rows): Rows(rows.values.take(columns, 1), rows.bounds)
            for rows in {term.rows for term in self.terms}
        }
        terms = [Term(chosen[id(r)], weights, s.take(columns, 1)) for r, weights, s in self.terms]
        return type(self)(terms, self.sizes, self.diagonals.take(columns, 1))

    # Estimation

    @cached_property
    def variances(self) -> Floats:
        variances: Floats = self.sizes[:, None] * self.diagonals
        for rows, weights, scales in self.terms:
            variances += weights @ rows.squares * np.square(scales)
        variances.setflags(write=False)
        return variances

    def copy(self) -> Self:
        return type(self)(self.terms, self.sizes, self.diagonals)

    def take(self, places: Indices) -> Self:
        def taken(array: Floats) -> Floats:
            return array if len(array) == 1 else array[places]

        terms = [Term(rows, weights[places], taken(scales)) for rows, weights, scales in self.terms]
        return type(self)(terms, self.sizes[places], taken(self.diagonals))

    def total(self, weights: Floats | None = None) -> Self:
        if weights is None and len(self) == 1:
            return self
        weights, terms = np.ones(len(self)) if weights is None else weights, []
        for rows, own, scales in self.terms:
            if len(scales) == 1:
                terms.append(Term(rows, (weights @ own)[None], scales))
            else:
                places = np.flatnonzero(weights).tolist() or [0]
                strips = [Term(rows, own, scales).strip(g) for g in places]
                scaled = Rows(stacked(strips, slice(None)))
                each = [w * strip.weights for w, strip in zip(weights[places], strips, strict=True)]
                scaled.values[:] *= np.sqrt(np.concatenate(each))[:, None]
                terms.append(Term(scaled, np.ones((1, 1)), np.ones((1, scales.shape[1]))))
        if len(self.diagonals) == 1:
            return type(self)(terms, np.array([weights @ self.sizes]), self.diagonals)
        return type(self)(terms, np.ones(1), (weights * self.sizes @ self.diagonals)[None])

    def scale(self, factors: Floats | float) -> Self:
        each = np.reshape(factors, (-1, 1))
        terms = [term._replace(weights=term.weights * each) for term in self.terms]
        self._replace(terms, self.sizes * factors, self.diagonals)
        return self

    def scale_columns(self, factors: Floats) -> None:
        terms = [term._replace(scales=term.scales * factors) for term in self.terms]
        diagonals = self.diagonals * np.square(factors) if self.sizes.any() else self.diagonals
        self._replace(terms, self.sizes, diagonals)

    def clear(self, columns: Mask) -> None:
        self.scale_columns(1.0 - columns[None])

    def add_variances(self, variances: Floats, weights: Floats) -> None:
        if not weights.any():
            return
        if not self.sizes.any() or np.array_equal(variances, self.diagonals):
            self._replace(self.terms, self.sizes + weights, variances.copy())
        else:
            sums = self.sizes[:, None] * self.diagonals + weights[:, None] * variances
            self._replace(self.terms, np.ones(len(self)), sums)

    def add_to(self, others: Covariances, weights: Floats) -> None:
        if not isinstance(others, LowRank):
            return self.in_full().add_to(others, weights)
        terms, sizes, diagonals = list(others.terms), self.sizes, self.diagonals
        for term in self.terms if weights.any() else ():
            term = term._replace(weights=weights[:, None] * term.weights)
            weights_so_far = sum(other.weights for other in terms if other.is_like(term))
            terms = [other for other in terms if not other.is_like(term)]
            terms.append(term._replace(weights=term.weights + weights_so_far))
        others._replace(terms, others.sizes, others.diagonals)
        return others.add_variances(diagonals, weights * sizes)

    def axes(self, g: int, units: Floats) -> Axes:
        """Without the diagonal."""
        term = self.terms[0]
        if len(self.terms) > 1 or term.own_weights()[g].any() or term.common_weights()[g] <= 0:
            return Axes.of_strips([strip.times(units) for strip in self._strips(g)])
        shared, ratio = term.rows.axes(term.scale_of(g) * units)
        axes = copy.copy(shared.axes)
        axes.variances = axes.variances * (term.common_weights()[g] * ratio**2)
        return axes

    def ranks(self, scales: Floats) -> Indices:
        ranks = np.zeros(len(self), np.intp)
        for g in np.flatnonzero(scales.any(axis=1)).tolist():
            strips = [strip.times(reciprocal(scales[g])) for strip in self._strips(g)]
            variances = Axes.of_strips(strips).variances
            # A pivot, by which a matrix is judged, is a variance's share of one column.
            share = max(np.count_nonzero(scales[g]) / 30, 1)
            ranks[g] = np.count_nonzero(variances > RANK_TOLERANCE * share)
        return ranks

    def traces(self, lens: Covariances) -> tuple[Floats, Floats]:
        traces, firsts = np.empty((2, max(len(self), len(lens)))), self._first_alike()
        for g in range(traces.shape[1]):
            own = g % len(self)
            is_known = len(lens) == 1 and firsts[own] < g
            traces[:, g] = (
                traces[:, firsts[own]] if is_known else self._traces(own, lens, g % len(lens))
            )
        return traces[0], traces[1]

    def _first_alike(self) -> list[int]:
        """By covariance: the first that equals it. Those that borrow the pooled one all do."""
        arrays = [self.sizes, self.diagonals, *(term.scales for term in self.terms)]
        found: dict[bytes, int] = {}
        firsts = [
            found.setdefault(b"".join(term.weights[g].tobytes() for term in self.terms), g)
            for g in range(len(self))
        ]
        return [
            first
            if first < g and all(np.array_equal(a[g % len(a)], a[first % len(a)]) for a in arrays)
            else g
            for g, first in enumerate(firsts)
        ]

    def _traces(self, g: int, lens: Covariances, theirs: int) -> Floats:
        if isinstance(lens, DiagonalCovariances):
            variances = self.axes(g, lens.factors.whiteners[theirs]).variances
            return np.array([variances.sum(), variances @ variances])
        term = self.terms[0]
        is_plain = len(self.terms) == len(term.scales) == 1 and not self.sizes[g]
        if is_plain and isinstance(lens, LowRank) and lens._shared and term.is_like(lens.terms[0]):
            (span, weights), (shared, ratio) = term.span(term.weights[g]), lens._shared
            along = shared.loadings[span] * (ratio * np.sqrt(weights))[:, None]
            return _product_traces(along, lens._inverses[theirs][0].on_axes(along, theirs))
        strips = self._strips(g)
        rows: Floats = stacked(strips, slice(None))
        rows *= np.sqrt(weights_of(strips))[:, None]
        if isinstance(lens, LowRank) and lens._shared and len(lens) > 1:
            return _product_traces(rows, lens.solve(rows, theirs))
        diagonal, across = self._diagonal(g), 0.0
        for some in np.array_split(rows, min(1 + rows.nbytes // 400_000, 12)):  # with small copies
            some[:] = lens.whiten(some, theirs)
            if diagonal.any():
                across += np.square(lens.pull_back(some, theirs)).sum(axis=0) @ diagonal
        traces = _product_traces(rows, rows)
        if diagonal.any():
            assert isinstance(lens, LowRank)
            inverse, place = lens._inverses[theirs]
            traces[0] += diagonal @ inverse.inverse_variances[place]
            traces[1] += 2 * across + inverse.squared_trace(diagonal, place)
        return traces

    # Factoring

    def _shares_axes(self) -> bool:
        """Whether each is a multiple of one diagonal and of all the rows, plus some of those."""
        term = self.terms[0]
        if len(self.terms) > 1 or len(term.scales) > 1 or len(self.diagonals) > 1:
            return False
        common, own = term.common_weights(), term.own_weights()
        is_common = (common > 0).all() and (len(self) > 1 or not own.any())
        return bool(is_common and self.sizes.all())

    def factor(self, scales: Floats, n_threads: int | None = 1) -> Self:
        G, used = len(self), scales.any(axis=0)
        logs, shares = np.zeros(G), np.zeros(G)
        self._inverses, self._shared = [], None
        if self._shares_axes() and (self.diagonals[0, used] > 0).all():
            self._factor_together(scales, logs, shares)
        else:
            for g in range(G):
                logs[g], shares[g] = self._factor_alone(g, scales[g])
        self.factors = Factors(np.empty(0), logs, shares, shares <= RANK_TOLERANCE)
        return self

    def _factor_together(self, scales: Floats, logs: Floats, shares: Floats) -> None:
        term, units = self.terms[0], reciprocal(np.sqrt(self.diagonals[0])) * scales.any(axis=0)
        shared, ratio = self._shared = term.rows.axes(term.scales[0] * units)
        sizes = np.maximum(shared.axes.variances, 0) * ratio**2
        variances = self.sizes[:, None] + term.common_weights()[:, None] * sizes
        own_rows = (
            shared.loadings[span] * (ratio * np.sqrt(weights))[:, None]
            for span, weights in map(term.span, term.own_weights() if len(self) > 1 else ())
        )
        inverse = Spectral(units, shared.axes, variances, self.sizes, own_rows)
        self._inverses, logs[:] = [(inverse, g) for g in range(len(self))], inverse.log_determinants
        shares[:] = _least_shares(variances, self.sizes, scales * units)

    def _factor_alone(self, g: int, scale: Floats) -> tuple[float, float]:
        """The log determinant and the least share, which is 0 if there is no inverse."""
        used, diagonal, strips = scale > 0, self._diagonal(g), self._strips(g)
        rest = float((diagonal[used] > 0).all())
        if not rest and np.count_nonzero(used) > len(weights_of(strips)):
            return 0, 0
        units = reciprocal(np.sqrt(diagonal) if rest else scale) * used
        if rest:
            axes = Axes.of_strips([strip.times(units) for strip in strips])
            variances = rest + axes.variances[None]
            share = _least_shares(variances, np.ones(1), (scale * units)[None])[0]
        else:  # the textbook's, on the few columns that are left
            matrix = self.take(np.array([g]))._on(np.flatnonzero(used))
            share = factorise(matrix, scale[None, used]).least_shares[0]
            axes = Axes.of_matrix(matrix[0] * np.outer(units[used], units[used]), units)
            variances = axes.variances[None]
        if share <= 0 or (variances <= 0).any():
            return 0, 0
        inverse = Spectral(units, axes, variances, np.array([rest]))
        self._inverses.append((inverse, 0))
        return inverse.log_determinants[0], share

    # Whitening, here by the symmetric root unless it says otherwise

    def whiten(self, gaps: Any, g: int) -> Any:
        inverse, place = self._inverses[g]
        return inverse.root(gaps * inverse.units, place)

    def pull_back(self, weights: Floats, g: int) -> Floats:
        inverse, place = self._inverses[g]
        pulled: Floats = inverse.root(weights, place) * inverse.units
        return pulled

    def solve(self, gaps: Floats, g: int) -> Floats:
        inverse, place = self._inverses[g]
        return inverse.solve(gaps, place)

    def times(self, rows: Floats, g: int) -> Floats:
        result = rows * self._diagonal(g)
        for values, weights, scale in self._strips(g):
            result += ((rows * scale) @ values.T * weights) @ values * scale
        return result

    def distance_terms(self, means: Floats) -> dict[str, Any]:
        if self._shared:
            parts = self._inverses[0][0].distances(means)
        else:
            parts = [each.distances(means[[g]])[0] for g, (each, _) in enumerate(self._inverses)]

        def function(rows: Any) -> Any:
            return np.concatenate([part(rows) for part in parts], axis=1) * -0.5

        return {"covariances": self, "function": function}

    def _staircase(self, g: int) -> Staircase:
        used = np.flatnonzero(self._inverses[g][0].units)
        return Staircase(self._strips(g), self._diagonal(g), used)

    def whitening_terms(self) -> dict[str, Any]:
        return {"function": self._staircase(0).whiten}

    def colour(self, noise: Floats, classes: Indices) -> Iterator[tuple[Any, Floats]]:
        owners = self.owners(classes.max(initial=0) + 1)[classes]
        for picks in split_by(owners):
            yield picks, self._staircase(owners[picks[0]]).colour(noise[picks])

    def inverse_variances(self) -> Floats:
        return np.array([inverse.inverse_variances[place] for inverse, place in self._inverses])

    def condition_numbers(self, used: Mask) -> Floats:
        def largest(product: Any, g: int, scale: Floats) -> float:
            return _largest_eigenvalue(lambda v: product(v[None] * scale, g)[0] * scale, used)

        if np.count_nonzero(used) <= 64:
            return self.dense(self._on(np.flatnonzero(used))).condition_numbers(used[used])
        deviations = np.sqrt(self.variances) * used
        return np.array(
            [
                largest(self.times, g, reciprocal(scale)) * largest(self.solve, g, scale)
                for g, scale in enumerate(deviations)
            ]
        )

    # Incomplete rows

    def blocks(self, g: int, columns: Indices) -> Floats:
        strips = self._strips(g)
        rows = stacked(strips, columns.ravel()).T.reshape(*columns.shape, len(weights_of(strips)))
        blocks: Floats = rows * weights_of(strips) @ rows.swapaxes(1, 2)
        np.einsum("nii->ni", blocks)[:] += self._diagonal(g)[columns]
        return blocks

    def precision_blocks(self, g: int, columns: Indices) -> Floats:
        inverse, place = self._inverses[g]
        return inverse.precision_blocks(place, columns)

    def with_dependent(self, columns: Columns) -> Self:
        terms = [
            term._replace(rows=Rows(columns.complete(term.rows.values.copy()), term.rows.bounds))
            for term in self.terms
        ]
        return type(self)(terms, self.sizes, self.diagonals)

    def block_cost(self, orders: Array, p: int) -> Array:
        r = self.nbytes / 8 / p
        return super().block_cost(orders, p) + len(self) * r * (p + orders * (orders + r) / 30)

    def factoring_cost(self, sizes: Array) -> Array:
        r = self.nbytes / 8 / self.diagonals.shape[1]
        cost: Array = 1e6 + r * sizes * (5 + r / 60) + 100 * r * r + 1e5 * len(self)
        return cost

    # Saving

    def to_state(self) -> archive.State:
        return {
            "form": "low rank",
            "terms": [term.to_state() for term in self.terms],
            "sizes": self.sizes,
            "diagonals": self.diagonals,
            "units": self._shared[0].strip.scale if self._shared else None,
        }

    @classmethod
    def from_state(cls, saved: archive.Fields, G: int, used: Mask) -> Self:
        p = len(used)
        terms = [Term.from_state(part, G, p) for part in saved.parts("terms")]
        shape = (G if len(saved["diagonals"]) > 1 else 1, p)
        restored = cls(terms, saved.floats("sizes", (G,)), saved.floats("diagonals", shape))
        if saved["units"] is not None:  # the same product of the rows gives the same bits
            terms[0].rows.axes(saved.floats("units", (p,)))
        return restored._restored(saved, used)


def _largest_eigenvalue(product: Callable[[Floats], Floats], used: Mask) -> float:
    """By Lanczos's method. Within a tight cluster of the largest, it may stop a little short."""
    from scipy.linalg import eigvalsh_tridiagonal

    vector, last = np.cos(np.arange(len(used))) * used, np.zeros(len(used))
    vector /= np.linalg.norm(vector)
    diagonal, off, found = [], [0.0], [0.0] * 5
    for step in range(_MOST_STEPS):
        image = product(vector) - off[-1] * last
        diagonal.append(image @ vector)
        image -= diagonal[-1] * vector
        found.append(
            eigvalsh_tridiagonal(diagonal, off[1:], "i", (step, step))[0] if step else diagonal[0]
        )
        off.append(float(np.linalg.norm(image)))
        if min(off[-1], 100 * (found[-1] - found[-6])) <= 1e-9 * found[-1]:
            break
        vector, last = image / off[-1], vector
    return float(found[-1])


def _least_shares(variances: Floats, rests: Floats, scales: Floats) -> Floats:
    """A lower bound: the least variance in any direction, over the largest squared scale."""
    is_complete = variances.shape[1] == np.count_nonzero(scales[0])
    least = np.minimum(variances.min(axis=1, initial=np.inf), np.inf if is_complete else rests)
    shares: Floats = np.minimum(least / np.maximum(np.square(scales).max(axis=1), 1e-300), 1)
    return shares


def _product_traces(rows: Floats, pulls: Floats) -> Floats:
    """Of ``rows.T @ pulls`` and of its square, through the smaller of the two products."""
    product = pulls @ rows.T if len(rows) <= rows.shape[1] else rows.T @ pulls
    return np.array([product.trace(), np.vdot(product, product.T)])


class ClassLowRank(ByClass, LowRank):
    dense = ClassCovariances

    def whiten_each(self, gaps: Floats) -> Floats:
        return np.array([self._staircase(g).whiten(gap[None])[0] for g, gap in enumerate(gaps)])


class SharedLowRank(Pooled, LowRank):
    dense = SharedCovariance

    @classmethod
    def of_scatter(cls, values: Floats, bounds: Indices) -> Self:
        return cls.of_rows(Rows(values), np.ones((1, 1)))

    @classmethod
    def diagonal_less(cls, diagonal: Floats, vectors: Floats, shares: Floats) -> Self:
        """``diag(diagonal) - vectors diag(shares) vectors'``"""
        rows = Rows(np.ascontiguousarray((vectors * np.sqrt(shares)).T))
        return cls(cls.of_rows(rows, -np.ones((1, 1))).terms, np.ones(1), diagonal[None])
