"""Options, fixtures and the closing report of `pytest bench`.

A benchmark asks for the `race` fixture (see harness/race.py) and calls it once for each row::

    def test_predict(race):
        X, y = dataset(Shape(1_000_000, 32, 10))
        ours, theirs = gda.LDA().fit(X, y), LinearDiscriminantAnalysis().fit(X, y)
        peers = {"scikit-learn": lambda: theirs.predict(X)}
        race("Scoring", "LDA predict", lambda: ours.predict(X), peers, target=3)

The terminal shows the rows of this run; build/bench/ keeps the latest of every row as Markdown.
"""

import os
import time

import pytest

import gda._base.dispatch
from harness.machine import Machine, blas_kernel, measure_machine
from harness.race import Race
from harness.report import markdown_table
from harness.results import Results, Row
from peers.blocks import CORES

STARTED_AT = time.time()


def pytest_addoption(parser):
    group = parser.getgroup("gda benchmarks")
    group.addoption(
        "--gda-only",
        action="store_true",
        help="time gda alone, against the peers' stored times where there are any",
    )
    group.addoption("--results", help="the folder of stored results (default: build/bench)")
    group.addoption("--sweep-seed", type=int, default=0, help="another seed gives other shapes")
    group.addoption("--sweep-shapes", type=int, default=24, help="how many random shapes to try")


def pytest_configure(config):
    # The ratios replace pytest-benchmark's own tables, which --benchmark-verbose brings back.
    config.option.benchmark_quiet = True


def pytest_report_header():
    ours = gda._base.dispatch.get_config()
    lines = [f"gda: {ours['kernel']} kernels, {ours['threads']} threads; peers: {blas_kernel()}"]
    return lines + [
        f"WARNING: {name} is set, which can slow the peers; `make bench` unsets it"
        for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
        if name in os.environ
    ]


def results_of(config):
    return Results(config.getoption("results") or config.rootpath / "build" / "bench")


@pytest.fixture(scope="session")
def results(pytestconfig):
    return results_of(pytestconfig)


@pytest.fixture
def race(benchmark, results, pytestconfig):
    yield Race(benchmark, results, pytestconfig.getoption("gda_only"))
    benchmark.skipped = True  # Its copies did the work: spare the warning that it was not used.


@pytest.fixture(scope="session")
def machine(results, pytestconfig):
    """The best limits measured so far: on a shared host, bandwidth varies from run to run."""
    title, case = "Machine", f"{CORES} cores, {blas_kernel()}"
    best = results.rows(title).get(case, Row()).figures
    if not (best and pytestconfig.getoption("gda_only")):
        best = {name: max(now, best.get(name, 0)) for name, now in measure_machine().items()}
        results.put(title, case, Row(figures=best))
    return Machine(best)


def pytest_terminal_summary(terminalreporter, config):
    results = results_of(config)
    for title in results.titles():
        rows = results.rows(title)
        results.path(title, ".md").write_text(markdown_table(rows), encoding="utf-8")
        if fresh := {case: row for case, row in rows.items() if row.measured_at >= STARTED_AT}:
            terminalreporter.section(title)
            terminalreporter.write(markdown_table(fresh))
