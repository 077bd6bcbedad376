from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.floating[Any]]
_Block = NDArray[Any] | Sequence[NDArray[Any]]

def available_kernels() -> list[str]: ...
def select_kernel(name: str | None) -> None: ...
def selected_kernel() -> tuple[str, str | None]: ...
def f_tails(distances: _Floats, tails: _Floats, as_logs: bool) -> _Floats: ...
def count_cores() -> int: ...
def pretend_cores(n_cores: int) -> None: ...
def repays_threads(cycles: float) -> bool: ...

ROUNDING: float

def count_nonzero(mask: NDArray[Any]) -> int: ...
def rounding_noise(sizes: _Floats) -> _Floats: ...
def rank_scale(
    variances: _Floats, noise: _Floats, n_columns: float, most_share: float, tolerance: float
) -> _Floats: ...
def weakness(
    rows: _Floats, means: _Floats, spreads: _Floats, noise: _Floats, margin: float, slack: float = 1
) -> _Floats | None: ...
def whiten(
    covariances: _Floats, scales: _Floats, blas: bool, n_threads: int, step: int
) -> tuple[_Floats, _Floats, _Floats]: ...
def fit_many(
    kind: str,
    base: _Floats | None,
    rows: Sequence[_Floats],
    n_threads: int,
    *,
    results: _Floats | None = None,
    values: _Floats | None = None,
    vectors: _Floats | None = None,
    weights: _Floats | None = None,
    diagonal: _Floats | None = None,
    units: _Floats | None = None,
    common: _Floats | None = None,
) -> None: ...
def centre_many(
    values: _Floats,
    picks: NDArray[np.intp],
    centres: _Floats,
    codes: NDArray[np.intp],
    units: _Floats,
    results: _Floats,
    n_threads: int,
) -> _Floats: ...
def sum_by_label(
    rows: NDArray[Any],
    codes: NDArray[np.int32],
    n_classes: int,
    shift: _Floats,
    n_threads: int,
    squares: _Floats | None = None,
) -> _Floats: ...
def label_columns(
    codes: Codes, places: NDArray[np.int32], n_columns: int
) -> tuple[NDArray[np.int32], NDArray[np.intp]]: ...

class Codes:
    def __init__(self, labels: NDArray[Any], n_threads: int) -> None: ...
    @property
    def distinct(self) -> NDArray[Any]: ...
    def examples(self, count: int) -> NDArray[np.intp]: ...
    def to_numpy(self) -> NDArray[np.int32]: ...

class Sums:
    def __init__(self, kind: str, n_features: int, capacity: int) -> None: ...
    @property
    def capacity(self) -> int: ...
    @property
    def weights(self) -> _Floats: ...
    @property
    def means(self) -> _Floats: ...
    @property
    def stamps(self) -> _Floats: ...
    def export_weights(
        self, slots: Sequence[int] | NDArray[np.intp]
    ) -> tuple[_Floats, _Floats]: ...
    def export_means(self, slots: Sequence[int] | NDArray[np.intp]) -> _Floats: ...
    def export_scatter(self, slots: Sequence[int] | NDArray[np.intp]) -> _Floats: ...
    def variances(self, slots: Sequence[int] | NDArray[np.intp]) -> _Floats: ...
    def inflations(self, n_threads: int) -> _Floats: ...
    def extremes(self, slots: list[int]) -> _Floats: ...
    def scale_column(self, j: int, factor: float) -> None: ...
    def import_scatter(self, scatter: _Floats) -> None: ...
    def resized(self, n_classes: int, capacity: int) -> Sums: ...
    def accumulate(
        self,
        block: _Block,
        labels: Codes,
        slots: Sequence[int],
        weights: _Floats | None,
        skip_incomplete: bool,
        products: str,
        n_threads: int,
        frame: _Floats | None = None,
    ) -> int | None: ...
    def centre(
        self,
        rows: _Floats,
        slots: NDArray[np.intp],
        weights: _Floats,
        places: NDArray[np.intp],
        pivots: _Floats,
        out: _Floats,
    ) -> None: ...
    def merge(
        self,
        other: Sums,
        slots: Sequence[int],
        fade: float,
        rows: _Floats | None = None,
        owners: NDArray[np.intp] | None = None,
        blas: bool = False,
    ) -> None: ...

class Plan:
    def __init__(
        self,
        form: str,
        float32: bool,
        blas: bool,
        units: _Floats,
        scale: _Floats,
        shift: _Floats,
        offsets: _Floats,
        *,
        weights: _Floats | None = None,
        intercepts: _Floats | None = None,
        whiteners: _Floats | None = None,
        centres: _Floats | None = None,
        error: Mapping[str, float] | None = None,
        sizes: Mapping[str, float] | None = None,
        shares: _Floats | None = None,
        gain: float = 1,
        like: Plan | None = None,
        projection: Plan | None = None,
        anchors: tuple[_Floats, float, float] | None = None,
    ) -> None: ...
    @property
    def multiplications(self) -> int: ...
    @property
    def cycles(self) -> float: ...
    @property
    def blas(self) -> bool: ...

MOST_LEADERS: int

class Screen:
    def __init__(
        self,
        plan: Plan,
        scale: _Floats,
        shift: _Floats,
        weights: NDArray[np.int16],
        terms: _Floats,
        errors: _Floats,
        *,
        exact: _Floats | None = None,
        stages: list[int] | None = None,
        heights: _Floats | None = None,
    ) -> None: ...

class Screening:
    def __init__(self, screen: Screen, prunes: bool) -> None: ...
    @property
    def rounded(self) -> float: ...
    @property
    def exact(self) -> float: ...

class Scorer:
    def __init__(
        self,
        plan: Plan,
        outputs: Sequence[tuple[str, int, NDArray[Any] | None]],
        cost: _Floats | None,
        tails: _Floats | None,
    ) -> None: ...
    def run(
        self,
        block: _Block,
        results: Sequence[NDArray[Any]],
        float32_results: bool,
        unscored: NDArray[np.bool_],
        whole: bool,
        first: Plan | Screening | None,
        n_threads: int,
    ) -> bool: ...
    def score_array(
        self, rows: NDArray[Any], float32: Plan | None, n_threads: int
    ) -> NDArray[Any] | None: ...
