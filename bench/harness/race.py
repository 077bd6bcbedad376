"""Time gda and its peers side by side on one case."""

import copy
import math
import os
import time

from harness.results import Row

# Every contender is called once, and then again for SECONDS, unless that call took TOO_SLOW.
SECONDS, TOO_SLOW = 0.3, 5
MOST_ROUNDS = 30
SHORTEST_ROUND = 1e-3


def wait_until_idle():
    """Let the last contender's worker threads stop spinning, as OpenBLAS's do for 30 ms."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.002:
            return


class Race:
    """The `race` fixture: each call adds one row to a table of the report."""

    def __init__(self, benchmark, results, gda_only):
        self._unused_benchmark = copy.copy(benchmark)
        self._results = results
        self._gda_only = gda_only

    def __call__(
        self, table, case, ours, peers, *, agree=None, limit=None, target=None, rounds=None
    ):
        """Time `ours` and each peer, and store the row.

        Parameters
        ----------
        table, case : str
            The table's title and the row's name.
        ours : callable
            gda doing the job, with no arguments.
        peers : dict of callables, or a function that returns one
            By name. "NumPy: gemm" and "NumPy: trmm" share the column "NumPy", which shows the
            faster. `--gda-only` reuses stored times, except for names that start with "gda", and
            does not call the function: put costly preparation there.
        agree : callable, optional
            `agree(our_answer, peer_answer)` asserts that a peer did the same job.
        limit : float, optional
            The seconds that the machine needs at the least.
        target : float, optional
            The least wanted ratio of the fastest peer's time to ours: 3 for "three times as
            fast", 1 / 1.3 for "within 1.3x". A miss is marked in the table and fails nothing.
        rounds : int, optional
            How many times to call each contender. By default each is repeated for a few tenths of
            a second after a first call.

        Returns
        -------
        Row
        """
        group = f"{table}: {case}"
        last = self._results.rows(table).get(case, Row())
        row = Row(peers=dict(last.peers) if self._gda_only else {}, limit=limit, target=target)
        row.ours, our_answer = self._time(group, "gda", ours, rounds)
        if callable(peers):
            peers = {} if row.peers else peers()
        for name, call in peers.items():
            if name in row.peers and not name.startswith("gda"):
                continue
            row.peers[name], answer = self._time(group, name, call, rounds)
            if agree is not None:
                try:
                    agree(our_answer, answer)
                except AssertionError as error:
                    error.add_note(f"{name} and gda disagree on {group}")
                    raise
        self._results.put(table, case, row)
        return row

    def record(self, table, case, figures):
        """Store a row of figures that are not times, such as `{"peak MB": 41.5}`."""
        self._results.put(table, case, Row(figures=figures))

    def _time(self, group, name, call, rounds):
        wait_until_idle()
        if rounds is not None:
            return self._run_warm(group, name, call, rounds)
        best, answer = self._run(group, f"{name} (first call)", call, 1)
        if best > TOO_SLOW:
            return best, answer
        del answer  # The next call can then reuse its pages.
        if best < SECONDS:  # A cold call is no guide to the number of rounds.
            best = min(best, self._run(group, f"{name} (second call)", call, 1)[0])
        iterations = max(1, int(SHORTEST_ROUND / best))
        rounds = min(MOST_ROUNDS, math.ceil(SECONDS / best))
        steady, answer = self._run_warm(group, name, call, rounds, iterations)
        return min(best, steady), answer

    def _run_warm(self, group, name, call, rounds, iterations=1):
        """Rounds that did little but wait for pages are tried again, twice at most.

        A virtual machine may hand idle pages back to its host, and touching them again then costs
        2 ms a megabyte.
        """
        best = math.inf
        for _ in range(3):
            before = os.times()
            seconds, answer = self._run(group, name, call, rounds, iterations)
            user, system = os.times().user - before.user, os.times().system - before.system
            best = min(best, seconds)
            if best > TOO_SLOW or system <= 2 * user:
                break
        return best, answer

    def _run(self, group, name, call, rounds, iterations=1):
        # pytest-benchmark's fixture serves one measurement, so each takes a copy of it.
        benchmark = copy.copy(self._unused_benchmark)
        benchmark.group, benchmark.name, benchmark.fullname = group, name, f"{group}: {name}"
        answer = benchmark.pedantic(call, rounds=rounds, iterations=iterations)
        return benchmark.stats.stats.min, answer
