"""Two threads beside one, and 64 beside two.

The narrow cases are bound by memory and have no target. They are here because a serial pass over
the rows, which would cap a larger machine, shows there first.
"""

import subprocess
import sys

import pytest

from harness.agreement import same_outcome
from harness.cells import gda_job, scored_part
from harness.data import Shape, dataset
from peers.blocks import BLAS, CORES

pytestmark = pytest.mark.skipif(CORES < 2, reason="needs two cores")


@pytest.mark.parametrize(
    ("shape", "kind", "method", "target"),
    [
        (Shape(4_000_000, 2, 3), "LDA", "fit", None),
        (Shape(4_000_000, 2, 3), "LDA", "predict", None),
        (Shape(2_000_000, 12, 8), "QDA", "fit", None),
        (Shape(1_000_000, 32, 10), "QDA", "predict", 1.8),
        (Shape(200_000, 128, 10), "LDA", "fit", 1.8),
        (Shape(200_000, 128, 10), "QDA", "fit", 1.8),
        (Shape(200_000, 128, 10), "QDA", "predict_proba", 1.8),
        (Shape(60_000, 768, 10), "LDA", "fit", 1.8),
        (Shape(60_000, 768, 10), "QDA", "fit", 1.8),
        (Shape(60_000, 768, 10), "QDA", "predict", 1.8),
        (Shape(100_000, 384, 1000), "LDA", "predict", 1.8),
    ],
    ids=str,
)
def test_two_threads(race, shape, kind, method, target):
    X, y = dataset(shape)
    part = scored_part(kind, method, shape, 2e10)

    def on_threads(count):
        job = gda_job(kind, method, X, y, part.n, n_threads=count)
        return BLAS.wrap(limits=count)(job)

    case, peers = f"{part} {kind} {method}", {"gda on one thread": on_threads(1)}
    race("Two threads", case, on_threads(2), peers, agree=same_outcome(method, X), target=target)


# In a process of its own, for its peak. The pool is told that it has the cores for all its threads.
MEASURE = """
import sys, time, numpy as np, gda
from pathlib import Path
kind, method, (n, p, K, n_threads, cores) = *sys.argv[1:3], map(int, sys.argv[3:])
gda._core.pretend_cores(cores)
y = np.arange(n) % K
X = np.random.default_rng(0).standard_normal((n, p))
clf = getattr(gda, kind)(shrinkage=0, n_threads=1).fit(X, y)
clf.predict(X[:20_000]), clf.predict_proba(X[:10]), clf.set_params(n_threads=n_threads)
job = (lambda: clf.fit(X, y)) if method == "fit" else (lambda: getattr(clf, method)(X[:20_000]))
def megabytes(name):
    return int(Path("/proc/self/status").read_text().split(name)[1].split()[0]) / 1e3
def seconds():
    start = time.process_time()
    job()
    return time.process_time() - start
Path("/proc/self/clear_refs").write_text("5")
before = megabytes("VmRSS:")
print(min(seconds() for _ in range(5)), megabytes("VmHWM:") - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("shape", "kind", "method"),
    [
        (Shape(2_000_000, 12, 8), "QDA", "fit"),
        (Shape(200_000, 128, 10), "QDA", "fit"),
        (Shape(60_000, 768, 10), "LDA", "fit"),
        (Shape(60_000, 768, 10), "QDA", "fit"),
        (Shape(4000, 1500, 3), "LDA", "fit"),
        (Shape(100_000, 384, 1000), "LDA", "fit"),
        (Shape(60_000, 768, 10), "QDA", "predict"),
        (Shape(100_000, 384, 1000), "LDA", "predict_proba"),
    ],
    ids=str,
)
def test_64_threads(race, shape, kind, method):
    def measured(n_threads, cores):
        command = [
            sys.executable,
            "-c",
            MEASURE,
            kind,
            method,
            *map(str, (*shape, n_threads, cores)),
        ]
        return list(map(float, subprocess.check_output(command).split()))

    two, many = measured(2, 0), measured(64, 64)
    figures = {"CPU time over two's": many[0] / two[0], "MB beyond two's": many[1] - two[1]}
    race.record("64 threads", f"{shape} {kind} {method}", figures)
