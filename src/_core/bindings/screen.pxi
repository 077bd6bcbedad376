# Plans in 16-bit integers; score.h and kernels.h say what their parts mean.
cimport native as c
cimport numpy as cnp
from libc.stddef cimport ptrdiff_t

import numpy as np

MOST_LEADERS = c.GDA_MOST_LEADERS


cdef ptrdiff_t lacking(ptrdiff_t count, ptrdiff_t multiple) noexcept:
    return c.gda_round_up(count, multiple) - count


cdef class Screen:
    """For the float64 `plan`. Immutable.

    `weights` are int16, (K, p) or (K, p, p) and lower triangular. `terms` has a step and a constant
    for each of their rows, and `errors` a `gda_class_error` for each class. A linear plan needs its
    `exact` weights, in the units of the features. A quadratic one needs `stages`, the features up
    to each, and the `heights` of the first.
    """

    cdef c.gda_screen c
    cdef Plan plan
    cdef list kept

    def __cinit__(self, Plan plan not None, scale, shift, weights, terms, errors, *, exact=None,
                  stages=None, heights=None):
        cdef ptrdiff_t K = plan.c.n_scores, p = plan.c.n_features, panel = target.screen.panel
        cdef bint is_linear = plan.c.form == c.GDA_LINEAR
        cdef bint is_plain = not (plan.c.blas or plan.c.projection or plan.c.anchors.weights)
        rows = [K] if is_linear else [K, p]
        if (
            plan.number != cnp.NPY_FLOAT64 or not is_plain
            or not (is_linear or plan.c.form == c.GDA_QUADRATIC)
            or (weights.shape, terms.shape, errors.shape) != ((*rows, p), (*rows, 2), (K, 4))
        ):
            raise ValueError("this screen does not fit the plan")
        self.plan, self.kept = plan, []
        self.c.kernels, self.c.float64 = target.screen, target.fit.sums
        self.c.scale = <const float *>self.keep(scale.reshape(p), np.float32)
        self.c.shift = <const float *>self.keep(shift.reshape(p), np.float32)
        self.c.errors = <const c.gda_class_error *>self.keep(
            np.pad(errors, [(0, lacking(K, panel)), (0, 0)]), np.float32
        )
        blank = [0, lacking(K, panel)] if is_linear else [lacking(p, panel), 0]
        stack = [] if is_linear else [(0, 0)]
        self.c.terms = <const c.gda_rounded_term *>self.keep(
            np.pad(terms, [*stack, blank, (0, 0)]), np.float32
        )
        even = np.pad(weights.astype(np.int16, casting="no"), [*stack, blank, (0, p % 2)])
        words = np.ascontiguousarray(even).view(np.int32)
        panels = words.reshape(1 if is_linear else K, -1, panel, (p + 1) // 2).swapaxes(2, 3)
        if is_linear:
            self.c.exact = <const double *>self.keep(
                np.pad(exact.reshape(K, p), [(0, 0), (0, lacking(p, c.GDA_PAD))]), np.float64
            )
        else:
            depths = (np.arange(1, panels.shape[1] + 1) * panel - blank[0] + 1) // 2
            panels = np.concatenate([panels[:, i, :depth] for i, depth in enumerate(depths)], 1)
            self.c.class_size = panels[0].size
            self.c.heights = <const float *>self.keep(heights.reshape(K), np.float32)
            if len(stages) != c.GDA_STAGES or [1, *stages, p] != sorted([1, *stages, max(stages)]):
                raise ValueError("the stages must rise to the last feature")
            for i, end in enumerate(stages):
                self.c.ends[i] = (min(end, p) + blank[0] + panel - 1) // panel
        self.c.weights = <const float *>self.keep(panels, np.int32)

    cdef const void *keep(self, values, dtype) except NULL:
        """A copy, padded with zeros to whole vectors."""
        kept = aligned_zeros(np.dtype(dtype).num, c.gda_round_up(values.size, c.GDA_ROW_PAD))
        kept[:values.size].reshape(values.shape)[...] = values
        self.kept.append(kept)
        return cnp.PyArray_DATA(kept)


cdef class Screening:
    """One use of a screen, which counts its multiplications: `rounded` ones, and `exact` ones."""

    cdef Screen screen
    cdef bint prunes
    cdef c.gda_screen_cost cost

    def __cinit__(self, Screen screen not None, bint prunes):
        self.screen, self.prunes = screen, prunes and screen.plan.c.form == c.GDA_QUADRATIC

    @property
    def rounded(self):
        return self.cost.rounded

    @property
    def exact(self):
        return self.cost.exact

    cdef attach(self, c.gda_score_job *job, Plan plan, int n_outputs, bint has_cost):
        cdef int i
        for i in range(n_outputs):
            if (
                has_cost or plan is not self.screen.plan
                or job.outputs[i].kind not in (c.GDA_LABEL, c.GDA_TOP)
                or job.outputs[i].width > c.GDA_MOST_LEADERS
            ):
                raise ValueError("this screen cannot serve these outputs")
        job.screen, job.prunes, job.cost = &self.screen.c, self.prunes, &self.cost
