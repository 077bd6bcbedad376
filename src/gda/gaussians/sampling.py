"""Rows drawn from Gaussians."""

import numpy as np

from gda._base.typing import Floats, Indices
from gda.gaussians.gaussians import Gaussians

#: Rows are coloured so many numbers at a time.
CACHED_NUMBERS = 1 << 15
# Each chunk has a generator of its own, so the rows do not depend on the number of threads.
_CHUNK_NUMBERS = 1 << 18


def sample(
    gaussians: Gaussians, classes: Indices, generator: "np.random.Generator", n_threads: int
) -> Floats:
    """One row from each of `classes`, which are positions."""
    rows = np.empty((len(classes), len(gaussians.used)))
    _fill_with_noise(rows.ravel(), generator, n_threads)
    for places, gaps in gaussians.covariances.colour(rows, classes):
        gaps = gaussians.columns.complete(gaps)
        rows[places] = np.add(gaps, gaussians.means.take(classes[places], axis=0), out=gaps)
    return rows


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
