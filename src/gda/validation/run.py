"""Taking a design's models in batches of bounded size, and the rest alone."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from gda._base.grouping import batches, split_by
from gda._base.machine import resolve_threads, step_size
from gda._base.progress import ProgressLine
from gda._base.typing import Floats, Indices, Mask
from gda.estimation import Estimate
from gda.gaussians import SharedCovariance
from gda.many.batches import LEAST_MODELS, Places, estimates
from gda.many.decisions import Decisions
from gda.validation.alone import Alone
from gda.validation.design import Design
from gda.validation.sums import Round, Slab, batch_numbers
from gda.validation.tally import Tally, Tested

# In numbers: the size of a slab, or of a batch, that is aimed at; and the most for one problem.
_SLAB, _BATCH, _LARGEST_PROBLEM = 1 << 21, 1 << 21, 1 << 19
# The same for a problem that fills a slab alone, with its folds or permutations.
_LARGEST_ALONE = 1 << 23
# With more numbers to go through for its held-out rows, a model is sooner scored by its own kernel.
_MOST_SCORED = 1 << 17
# The core takes so many models at a time.
_LANES = 16
# Above so many products, the closed form of leave-one-out repays its setting up.
_CLOSED_FORM_PRODUCTS = 4e6


class Run:
    def __init__(self, design: Design, tally: Tally, progress: ProgressLine) -> None:
        self._design, self._tally, self._progress = design, tally, progress
        options, folds = design.options, design.folds
        self._n_threads = resolve_threads(options.n_threads)
        self._decisions = Decisions(len(design.classes), options.cost, options.n_threads)
        self._n_folds, self._all_folds = len(folds.tests), np.arange(len(folds.tests))
        self._tested_rows = folds.times_held_out().sum() // self._n_folds
        is_loo = self._n_folds == folds.n_rows and self._tested_rows == 1 and folds.is_partition()
        self._has_closed_form = is_loo and options.rests_on_sums and not design.generalizes

    def everything(self) -> None:
        problems = self._design.problems
        for group in split_by(problems.widths):
            T, width = problems.n_slices, int(problems.widths[group[0]])
            if not self._suits_slabs(width, len(group) * T) or self._is_closed(width, group[0] * T):
                for problem in (group[:, None] * T + np.arange(T)).ravel().tolist():
                    self._problem_alone(problem)
                continue
            most = max(
                2 * _LANES, min(_SLAB // (problems.n_rows * width), self._most_models(width))
            )
            if self._design.generalizes:  # each slab reads the held-out rows of all the slices
                most = max(most, 8 * _SLAB // (max(problems.n_rows, width) * width))
            if len(self._design.permutations) > _LANES:  # those fill the batches
                most = min(most, max(2 * _LANES, self._most_models(width) // 32))
            for slices in _in_lanes(np.arange(T), most):
                for some in _in_lanes(group, max(most // len(slices), 1)):
                    values = problems.values(some, slice(slices[0], slices[-1] + 1))
                    self._slab(Slab(values, (some[:, None] * T + slices).ravel(), self._n_threads))

    def _most_models(self, width: int) -> int:
        design, n, K = self._design, self._design.folds.n_rows, len(self._design.classes)
        numbers = batch_numbers(design.options, n, width, K) + 4 * K * self._tested_rows
        return max(min(_BATCH // numbers, step_size(numbers * min(width, n) / 4)), 2 * _LANES)

    def _suits_slabs(self, width: int, n_problems: int) -> bool:
        design, n = self._design, self._design.folds.n_rows
        per_problem = self._n_folds * (1 + len(design.permutations))
        numbers = batch_numbers(design.options, n, width, len(design.classes))
        largest = _LARGEST_ALONE if per_problem > 20 and n_problems == 1 else _LARGEST_PROBLEM
        is_small = n * width <= largest and 4 * numbers <= _BATCH
        are_many = per_problem * n_problems > 4 * LEAST_MODELS
        is_linear = design.options.structure is SharedCovariance
        scored = self._tested_rows * len(design.classes) * (4 if is_linear else width)
        gains = scored <= _MOST_SCORED or (is_linear and per_problem > 20)
        return bool(design.options.half_life is None and is_small and are_many and gains)

    def _is_closed(self, width: int, problem: int) -> bool:
        """Whether leave-one-out of such problems is sooner had in closed form."""
        design, n = self._design, self._design.folds.n_rows
        products = n * width * batch_numbers(design.options, n, width, len(design.classes))
        if not self._has_closed_form or products < _CLOSED_FORM_PRODUCTS:
            return False
        return bool(
            Alone(design, self._tally, problem, design.labelling, design.labels).closed_form()
        )

    def _problem_alone(self, problem: int) -> None:
        for (labelling,), (labels,) in self._design.labellings(1):
            alone = Alone(self._design, self._tally, problem, labelling, labels)
            if self._has_closed_form and alone.run_in_closed_form(self._decisions):
                self._progress.advance(self._n_folds)
                continue
            for _ in alone.run(self._all_folds):
                self._progress.advance(1)

    def _slab(self, slab: Slab) -> None:
        design, S = self._design, len(slab.problems)
        self._check(slab)
        most, width = self._most_models(slab.origin.shape[-1]), slab.origin.shape[-1]
        most_folds = (
            1 if design.generalizes else min(most, _BATCH // 4 // (width * self._tested_rows))
        )
        for labellings, labels in self._design.labellings(
            max(min(most // S, _BATCH // len(design.labels)), 1)
        ):
            left: dict[tuple[int, int], list[int]] = defaultdict(list)
            for round in self._rounds(labellings, labels, max(most_folds // S, 1)):
                for labelling, fold, problem in self._round(slab, round):
                    left[labelling, problem].append(fold)
            for (labelling, problem), folds in sorted(left.items()):
                own = labels[labelling - labellings[0]]
                for _ in Alone(design, self._tally, problem, labelling, own).run(np.sort(folds)):
                    self._progress.advance(1)

    def _check(self, slab: Slab) -> None:
        """Refuse the values that a single fit would, which its sums give away."""
        design = self._design
        doubtful = slab.problems[slab.doubtful()]
        for problem in doubtful.tolist():
            Alone(design, self._tally, problem, design.labelling, design.labels).check()

    def _rounds(self, labellings: Indices, labels: Indices, most_folds: int) -> Iterator[Round]:
        folds, K = self._design.folds, len(self._design.classes)
        totals, rest = _counts(labels, K), self._all_folds
        if len(labellings) == 1:  # folds that hold out as many of each class go together
            rest, alike = np.array([*folds.trains], np.intp), defaultdict(list)
            for fold in np.delete(self._all_folds, rest).tolist():
                alike[np.sort(labels[0, folds.tests[fold]]).tobytes()].append(fold)
            for same in alike.values():
                for some in batches(np.array(same), most_folds):
                    tests = np.array([folds.tests[fold] for fold in some])
                    counts = totals - _counts(labels[:, tests[0]], K)
                    yield Round(labellings, labels, some, tests, None, counts[0])
        for fold in rest.tolist():
            test, train = folds.tests[fold], folds.trains.get(fold)
            counts = (
                totals - _counts(labels[:, test], K)
                if train is None
                else _counts(labels[:, train], K)
            )
            rows = np.array([fold]), test[None], train
            if (counts == counts[0]).all():
                yield Round(labellings, labels, *rows, counts[0])
                continue
            for group in split_by(np.unique(counts, axis=0, return_inverse=True)[1].ravel()):
                yield Round(labellings[group], labels[group], *rows, counts[group[0]])

    def _round(self, slab: Slab, round: Round) -> Iterator[tuple[int, int, int]]:
        """Yields the labelling, fold and problem of the models that are left to be fitted alone."""
        design, tally, held = self._design, self._tally, slab.rows(round.tests)
        moments, is_sound = slab.moments(design.options, design.classes, round, held)
        models, present = is_sound.shape, np.flatnonzero(round.counts)
        everyone = Tested(
            round.labellings[:, None],
            round.folds[:, None],
            slab.problems[None],
            round.tests[:, None],
            round.labels_of(round.tests)[:, None],
        )
        for places, found in estimates(moments, design.options, is_sound):
            tested = Tested._make(places.of(each, models) for each in everyone)
            is_done = np.zeros(places.shape, bool)
            if found:
                parts = self._test_rows(slab, round, places, places.of(held, models), models)
                is_done = self._score(found, present, tested, parts)
            names = np.stack(np.broadcast_arrays(*tested[:3], is_done)[:3], axis=-1)
            if found and found.warning is not None and is_done.any():
                tally.n_helped += int(is_done.sum())
                labelling, fold, problem = names[is_done][0].tolist()
                labels = round.labels[round.labellings.searchsorted(labelling)]
                tally.why_helped = tally.why_helped or Alone(
                    design, tally, problem, labelling, labels
                ).why_helped(fold)
            self._progress.advance(int(is_done.sum()))
            yield from names[~is_done].tolist()

    def _test_rows(
        self, slab: Slab, round: Round, places: Places, held: Floats, models: tuple[int, ...]
    ) -> Iterator[tuple[Floats, Floats]]:
        """The rows of some slices at a time, less their origin; and that origin."""
        if not self._design.generalizes:
            yield held, places.of(slab.origin, models)
            return
        rows, origin = self._design.problems.in_every_slice(round.tests[0]), slab.origin[:, :1]
        is_linear = self._design.options.structure is SharedCovariance
        width = len(self._design.classes) if is_linear else rows.shape[-1]
        step = max(_BATCH // 8 // (int(np.prod(places.shape)) * rows.shape[1] * width), 1)
        for start in range(0, len(rows), step):
            with np.errstate(all="ignore"):  # the scores are checked
                some = np.subtract(
                    rows[start : start + step], origin[0], dtype=np.float64, order="C"
                )
            yield some.reshape(1, 1, -1, some.shape[-1]), origin

    def _score(
        self,
        found: Estimate,
        present: Indices,
        tested: Tested,
        parts: Iterator[tuple[Floats, Floats]],
    ) -> Mask:
        """Tally the models whose scores are sound, and say which those are."""
        merits, labels = [], tested.labels[:, :, None]
        is_sound = np.ones(found.gaussians.means.shape[:2], bool)
        for rows, origin in parts:
            scored = self._decisions.of(found.gaussians, present, rows, origin, labels.shape[-1])
            merits.append(self._tally.merits(scored, labels))
            is_sound &= scored.is_sound.all(axis=(-2, -1))
        self._tally.add(tested, np.concatenate(merits, axis=-1), scored, is_sound)
        return is_sound


def _in_lanes(places: Indices, most: int) -> list[Indices]:
    """Parts of about `most` at most. All but the last fill the core's lanes, on two threads."""
    step = most // (2 * _LANES) * 2 * _LANES or most
    return np.split(places, range(step, len(places) - step // 4, step))


def _counts(labels: Indices, K: int) -> Indices:
    """(labellings, K)"""
    cells = labels + K * np.arange(len(labels))[:, None]
    return np.bincount(cells.ravel(), minlength=K * len(labels)).reshape(-1, K)
