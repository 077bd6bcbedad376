"""Rows drawn from Gaussians."""

import numpy as np

from gda._base.typing import Floats, Indices
from gda.gaussians import Gaussians
from gda.scoring.grouping import batches, split_by

# Each chunk has a generator of its own, so the rows do not depend on the number of threads.
_CHUNK_NUMBERS = 1 << 18
_CACHED_NUMBERS = 1 << 15


def sample(
    gaussians: Gaussians, classes: Indices, generator: "np.random.Generator", n_threads: int
) -> Floats:
    """One row from each of `classes`, which are positions."""
    g, p = gaussians, len(gaussians.used)
    rows = np.empty((len(classes), p))
    _fill_with_noise(rows.ravel(), generator, n_threads)
    step = max(_CACHED_NUMBERS // p, 1 if g.diagonal else 256)
    if g.shared or g.diagonal:
        factor = np.sqrt(g.covariances) * g.used if g.diagonal else _colouring(g, 0)
        for start in range(0, len(rows), step):
            some, whose = rows[start : start + step], classes[start : start + step]
            coloured = some * factor.take(whose, axis=0) if g.diagonal else some @ factor
            np.add(coloured, g.means.take(whose, axis=0), out=some)
        return rows
    for group in split_by(classes):
        factor, mean = _colouring(g, classes[group[0]]), g.means[classes[group[0]]]
        for picks in batches(group, step):
            rows[picks] = rows.take(picks, axis=0) @ factor + mean
    return rows


def _colouring(gaussians: Gaussians, k: int) -> Floats:
    """Turns white rows into class k's gaps from its mean, in the dependent columns too."""
    factor: Floats = gaussians.whiteners[k] @ gaussians.covariances[k] * gaussians.used
    factor[:, gaussians.dependent] = factor @ gaussians.dependence.T
    return factor


def _fill_with_noise(numbers: Floats, generator: "np.random.Generator", n_threads: int) -> None:
    chunks = np.split(numbers, range(_CHUNK_NUMBERS, len(numbers), _CHUNK_NUMBERS))
    if len(chunks) == 1:
        generator.standard_normal(out=numbers)
        return
    from concurrent.futures import ThreadPoolExecutor

    def fill(chunk: Floats, seed: Indices) -> None:
        np.random.Generator(np.random.SFC64(seed)).standard_normal(out=chunk)

    with ThreadPoolExecutor(n_threads) as pool:
        list(pool.map(fill, chunks, generator.integers(2**63, size=(len(chunks), 2))))
