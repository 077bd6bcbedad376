"""All that the sums hold, as plain arrays in the order of their labels: to cut, and to save."""

from typing import NamedTuple

import numpy as np

from gda._base.typing import Array, Floats, Indices, Mask
from gda.gaussians import LOW_RANK, Covariances
from gda.gaussians.terms import Rows
from gda.inputs import Schema
from gda.moments.statistics import Statistics
from gda.saving import archive


class SumsArrays(NamedTuple):
    """`ClassSums` describes the fields."""

    structure: type[Covariances]
    schema: Schema
    labels: Array
    weights: Floats  # (K, 2): their sum, and that of their squares
    means: Floats  # (K, 2, p): each, and what rounding left out of it
    #: The structure's values, or rows that are grouped by class.
    scatter: Floats | Rows
    n_rows: int
    n_skipped: int = 0
    cells: Floats | None = None  # (4, K, p + 1)
    thinned: Mask | None = None  # (K,)
    blank: Mask | None = None  # (p,)
    peaks: Floats | None = None  # (K, p)
    is_rounded: bool = False

    @classmethod
    def of_statistics(cls, sample: Statistics, n_skipped: int) -> "SumsArrays":
        scatter, means = sample.scatter.in_full(), np.stack([sample.means, 0 * sample.means], 1)
        numbers = np.c_[sample.counts, sample.squared_weights], means, scatter.values
        counts = sample.n_rows + n_skipped, n_skipped
        return cls(
            type(scatter), sample.schema, sample.classes, *numbers, *counts, blank=sample.blank
        )

    def select(self, columns: Indices) -> "SumsArrays":
        names, scatter = self.schema.names, self.scatter
        return self._replace(
            schema=Schema(len(columns), names and tuple(names[j] for j in columns)),
            means=self.means[..., columns],
            scatter=Rows(scatter.values.take(columns, 1), scatter.bounds)
            if isinstance(scatter, Rows)
            else self.structure(scatter).select(columns).values,
            cells=None if self.cells is None else self.cells[..., np.r_[columns, -1]],
            blank=None if self.blank is None else self.blank[columns],
            peaks=None if self.peaks is None else self.peaks[:, columns],
        )

    def to_state(self) -> archive.State:
        state = self._asdict()
        del state["structure"], state["schema"], state["labels"]
        if isinstance(rows := self.scatter, Rows):
            state |= {"scatter": None, "rows": rows.values, "bounds": rows.bounds.astype(np.int64)}
        else:
            state |= {"scatter": self.structure.packed(rows), "rows": None, "bounds": None}
        return state | {
            "n_features": self.schema.n_features,
            "feature_names": self.schema.names,
            "classes": self.labels,
            "means": self.means[:, 0].copy(),
            "mean_errors": self.means[:, 1].copy(),
        }

    @classmethod
    def from_state(cls, structure: type[Covariances], saved: archive.Fields) -> "SumsArrays":
        labels, p = saved.labels("classes"), saved.count("n_features")
        K, schema = len(labels), Schema(p, saved.names("feature_names", p))
        start = structure, schema, labels, saved.floats("weights", (K, 2), finite=False)
        counts = saved.count("n_rows"), saved.count("n_skipped")
        scatter: Floats | Rows
        if saved.version == 1:
            scatter = saved.floats("scatter", structure.shape(K, p))
            return cls(*start, saved.floats("means", (K, 2, p)), scatter, *counts)
        if saved["rows"] is not None and structure in LOW_RANK:
            if len(bounds := saved.bounds("bounds")) != K + 1:
                raise saved.damaged("bounds")
            scatter = Rows(saved.floats("rows", (bounds[-1], p)), bounds)
        else:
            scatter = structure.unpacked(
                saved, "scatter", len(structure.by_covariance(start[3])), p
            )
        has_cells = saved["cells"] is not None and structure.fits_columns_apart
        return cls(
            *start,
            np.stack([saved.floats(name, (K, p)) for name in ("means", "mean_errors")], 1),
            scatter,
            *counts,
            saved.floats("cells", (4, K, p + 1)) if has_cells else None,
            saved.array("thinned", np.bool_, (K,)),
            None if saved["blank"] is None else saved.array("blank", np.bool_, (p,)),
            None if saved["peaks"] is None else saved.floats("peaks", (K, p), finite=False),
            saved["is_rounded"] is True,
        )
