# Formulas, packed for the kernels.
cimport native as c
cimport numpy as cnp
from libc.stddef cimport ptrdiff_t

import numpy as np

cdef dict FORMS = {
    "linear": c.GDA_LINEAR,
    "quadratic": c.GDA_QUADRATIC,
    "diagonal": c.GDA_DIAGONAL,
    "shared": c.GDA_SHARED,
    "given": c.GDA_GIVEN,
}


cdef class Plan:
    """A formula packed for the kernels in one precision; score.h defines the forms. Immutable.

    `weights` and `whiteners` apply to rows in their own units. The packed whiteners are shared
    with `like`, a plan that has the same ones. After a `projection`, the weights apply to its
    scores. Linear weights that lack a row fix the first score at 0. `anchors` are the means and
    the two limits of `gda_anchors`.
    """

    cdef c.gda_plan c
    cdef int number
    cdef list kept

    def __cinit__(self, str form, bint float32, bint blas, units, scale, shift, offsets, *,
                  weights=None, intercepts=None, whiteners=None, centres=None, error=None,
                  sizes=None, shares=None, double gain=1, Plan like=None, Plan projection=None,
                  anchors=None):
        cdef ptrdiff_t p = len(scale), n_scores = len(offsets)
        cdef c.gda_plan *plan = &self.c
        if min(p, n_scores) < 1 or len(units) != p:
            raise ValueError("a plan needs a score, a feature and a unit for each feature")
        self.kept = [offsets, like, projection]
        self.number = cnp.NPY_FLOAT32 if float32 else cnp.NPY_FLOAT64
        plan.form, plan.n_features, plan.n_scores = FORMS[form], p, n_scores
        plan.kernels = target.float32 if float32 else target.float64
        plan.blas = blas and plan.form != c.GDA_DIAGONAL
        if like is not None:
            if (like.number, like.c.form, like.c.n_features) != (self.number, plan.form, p) or (
                plan.form != c.GDA_SHARED and like.c.n_scores != n_scores
            ):
                raise ValueError("these whiteners were packed for another plan")
            plan.kernels, plan.blas = like.c.kernels, like.c.blas
        if plan.blas:
            load_blas()
        plan.scale, plan.shift = self.copied(scale, p), self.copied(shift, p)
        plan.offsets = doubles(offsets, n_scores)
        if error is not None:
            plan.error, plan.sizes = error, sizes
        if shares is not None and float32:
            plan.shares = <const float *>self.copied(shares, n_scores)
        if plan.form == c.GDA_GIVEN:
            if p != n_scores:
                raise ValueError("given scores need a feature each")
            return
        if projection is not None:
            if (projection.number, projection.c.form, projection.c.n_features) != (
                self.number, c.GDA_LINEAR, p
            ) or plan.form != c.GDA_LINEAR or projection.c.kernels != plan.kernels:
                raise ValueError("this projection was packed for another plan")
            plan.projection, units = &projection.c, np.ones(projection.c.n_scores)
        if plan.form in (c.GDA_LINEAR, c.GDA_SHARED):
            plan.intercepts = self.copied(intercepts, n_scores)
            if len(weights) == n_scores - 1 > 0 and plan.form == c.GDA_LINEAR:
                if projection is not None or anchors is not None:
                    raise ValueError("only a plain plan can fix its first score")
                plan.fixes_first, n_scores = True, n_scores - 1
            plan.weights = self.packed(weights, 1, n_scores, units, False, plan.blas, NULL)
            if anchors is not None:
                self.set_anchors(weights * units, anchors)
        if plan.form == c.GDA_LINEAR:
            is_plain = projection is None and anchors is None and not plan.blas
            if is_plain and c.gda_suits_dots(plan.kernels, p, n_scores):
                plan.dot_weights = self.packed_for_dots(weights * units)
            return
        cdef ptrdiff_t count = 1 if plan.form == c.GDA_SHARED else n_scores
        plan.centres = self.copied(centres, count * p)
        if like is not None:
            plan.whiteners, plan.whitener_size = like.c.whiteners, like.c.whitener_size
        elif plan.form == c.GDA_DIAGONAL:
            plan.whiteners, plan.whitener_size = self.copied(
                whiteners * (gain * units), count * p
            ), p
        else:
            plan.whiteners = self.packed(
                whiteners, count, p, gain * units, True, plan.blas, &plan.whitener_size
            )

    cdef set_anchors(self, weights, anchors):
        cdef ptrdiff_t K = self.c.n_scores, p = self.c.n_features
        if self.number != cnp.NPY_FLOAT64 or self.c.projection:
            raise ValueError("anchors need a plain float64 plan")
        means, base, per_norm = anchors
        self.c.anchors = c.gda_anchors(
            <const double *>self.copied(weights, K * p), <const double *>self.copied(means, K * p),
            self.c.offsets, K, p, p, base, per_norm,
        )

    cdef cnp.ndarray new_numbers(self, ptrdiff_t size):
        numbers = aligned_zeros(self.number, size)
        self.kept.append(numbers)
        return numbers

    cdef const void *copied(self, values, ptrdiff_t size) except NULL:
        """Float64 values in this precision, padded with zeros to whole vectors."""
        cdef double *source = doubles(values, size)
        cdef void *data = cnp.PyArray_DATA(self.new_numbers(c.gda_round_up(size, c.GDA_ROW_PAD)))
        cdef ptrdiff_t i
        for i in range(size):
            if self.number == cnp.NPY_FLOAT32:
                (<float *>data)[i] = <float>source[i]
            else:
                (<double *>data)[i] = source[i]
        return data

    cdef const void *packed(self, matrices, ptrdiff_t count, ptrdiff_t height, units,
                            bint triangular, bint blas, ptrdiff_t *matrix_size) except NULL:
        """A stack of matrices, times a unit for each column, laid out for the products."""
        cdef const c.gda_score_kernels *kernels = self.c.kernels
        cdef ptrdiff_t k, depth = len(units), plain = height * depth
        cdef double *source = doubles(matrices, count * plain)
        cdef double *scale = doubles(units, depth)
        cdef ptrdiff_t size = plain if blas else kernels.pack_weights(
            source, height, depth, triangular, scale, NULL
        )
        cdef cnp.ndarray numbers = self.new_numbers(count * size)
        cdef char *to = cnp.PyArray_BYTES(numbers)
        if matrix_size:
            matrix_size[0] = size
        if blas:
            np.multiply(matrices, units, out=numbers.reshape(matrices.shape))
            return to
        with nogil:
            for k in range(count):
                kernels.pack_weights(source + k * plain, height, depth, triangular, scale,
                                     to + k * size * kernels.size)
        return to

    cdef const void *packed_for_dots(self, weights) except NULL:
        cdef ptrdiff_t lanes = self.c.kernels.lanes, p = self.c.n_features
        padded = np.zeros((len(weights), c.gda_round_up(p, lanes)))
        padded[:, :p] = weights
        by_vector = padded.reshape(len(weights), -1, lanes).swapaxes(0, 1)
        numbers = self.new_numbers(padded.size)
        numbers.reshape(by_vector.shape)[:] = by_vector
        return cnp.PyArray_DATA(numbers)

    @property
    def cycles(self):
        """Roughly, processor cycles to score a row."""
        return c.gda_score_cycles(&self.c)

    @property
    def multiplications(self):
        return c.gda_multiplications(&self.c)

    @property
    def blas(self):
        return self.c.blas
