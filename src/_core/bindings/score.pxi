# Packed weights, plans and scoring jobs.
cimport native as c
cimport numpy as cnp
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint8_t

import numpy as np

cdef dict FORMS = {
    "linear": c.GDA_LINEAR,
    "quadratic": c.GDA_QUADRATIC,
    "diagonal": c.GDA_DIAGONAL,
    "shared": c.GDA_SHARED,
}
cdef dict ENDINGS = {
    "scores": c.GDA_SCORES,
    "distances": c.GDA_DISTANCES,
    "difference": c.GDA_DIFFERENCE,
    "label": c.GDA_LABEL,
    "cheapest": c.GDA_CHEAPEST_LABEL,
    "proba": c.GDA_PROBA,
    "log_proba": c.GDA_LOG_PROBA,
    "log_sum": c.GDA_LOG_SUM,
    "top": c.GDA_TOP,
    "typicality": c.GDA_TYPICALITY,
}

cdef double NARROW_CYCLES = 2e4  # less work does not repay making a float32 plan
cdef double SCREENED_CYCLES = 12  # labels of dearer float64 rows are first tried in float32
cdef double QUICK_CYCLES = 2e8  # more work is cut into blocks, between which Ctrl-C is heard


cdef class Layout:
    """A precision and a route, with the kernels that were selected when it was made."""

    cdef const c.gda_target *target
    cdef const c.gda_score_kernels *kernels
    cdef int number
    cdef readonly bint blas

    def __cinit__(self, bint narrow, bint blas, Layout like=None):
        self.target = target if like is None else like.target
        self.kernels = self.target.narrow if narrow else self.target.wide
        self.number = cnp.NPY_FLOAT32 if narrow else cnp.NPY_FLOAT64
        self.blas = blas
        if blas:
            load_blas()

    cdef const void *keep(self, list kept, values, ptrdiff_t size) except NULL:
        """Copy float64 values into this precision, padded with zeros to whole vectors."""
        cdef double *source = doubles(values, size)
        cdef cnp.ndarray copy = aligned_zeros(self.number, c.gda_round_up(size, c.GDA_ROW_PAD))
        cdef void *data = cnp.PyArray_DATA(copy)
        cdef ptrdiff_t i
        for i in range(size):
            if self.number == cnp.NPY_FLOAT32:
                (<float *>data)[i] = <float>source[i]
            else:
                (<double *>data)[i] = source[i]
        kept.append(copy)
        return data


cdef class Weights:
    """A stack of matrices, times a scale for each column, laid out for the products."""

    cdef Layout layout
    cdef cnp.ndarray packed
    cdef cnp.ndarray for_dots  # if the shape suits that kernel
    cdef ptrdiff_t count, outputs, depth, size
    cdef bint triangular

    def __cinit__(self, Layout layout not None, matrices, column_scale, bint triangular):
        self.layout, self.triangular = layout, triangular
        self.count, self.outputs, self.depth = matrices.shape
        if min(self.outputs, self.depth) < 1 or triangular and self.outputs != self.depth:
            raise ValueError("these weights have no valid shape")
        cdef ptrdiff_t k, plain = self.outputs * self.depth
        cdef double *source = doubles(matrices, self.count * plain)
        cdef double *scale = doubles(column_scale, self.depth)
        cdef const c.gda_score_kernels *kernels = layout.kernels
        self.size = plain if layout.blas else kernels.pack_weights(
            source, self.outputs, self.depth, triangular, scale, NULL
        )
        self.packed = aligned_zeros(layout.number, self.count * self.size)
        if layout.blas:
            np.multiply(matrices, column_scale, out=self.packed.reshape(matrices.shape))
            return
        if not triangular and c.gda_suits_dots(kernels, self.depth, self.outputs):
            padded = np.zeros((self.outputs, c.gda_round_up(self.depth, kernels.lanes)))
            padded[:, :self.depth] = matrices[0] * column_scale
            by_vector = padded.reshape(self.outputs, -1, kernels.lanes).swapaxes(0, 1)
            self.for_dots = aligned_zeros(layout.number, padded.size)
            self.for_dots.reshape(by_vector.shape)[:] = by_vector
        cdef char *to = cnp.PyArray_BYTES(self.packed)
        with nogil:
            for k in range(self.count):
                kernels.pack_weights(source + k * plain, self.outputs, self.depth, triangular,
                                     scale, to + k * self.size * kernels.size)
                hear_signals(k, self.size)

    cdef const void *data(self, const c.gda_plan *plan, bint blas, ptrdiff_t count,
                          ptrdiff_t outputs, ptrdiff_t depth, bint triangular) except NULL:
        if (
            self.layout.kernels != plan.kernels or self.layout.blas != blas
            or self.count != count or self.outputs != outputs or self.depth != depth
            or self.triangular != triangular
        ):
            raise ValueError("these weights were packed for another plan")
        return cnp.PyArray_DATA(self.packed)


cdef class Plan:
    """How rows become scores; score.h defines the forms. Immutable."""

    cdef c.gda_plan c
    cdef list kept

    def __cinit__(self, Layout layout not None, str form, scale, shift, offsets, *,
                  Weights weights=None, intercepts=None, factors=None, centres=None, error=None):
        cdef ptrdiff_t p = len(scale), outputs = len(offsets)
        cdef c.gda_plan *plan = &self.c
        if min(p, outputs) < 1:
            raise ValueError("a plan needs a feature and an output")
        self.kept = [offsets, weights, factors]
        plan.kernels, plan.form = layout.kernels, FORMS[form]
        plan.blas = layout.blas and plan.form != c.GDA_DIAGONAL
        plan.n_features, plan.n_outputs = p, outputs
        plan.scale = layout.keep(self.kept, scale, p)
        plan.shift = layout.keep(self.kept, shift, p)
        plan.offsets = doubles(offsets, outputs)
        if error is not None:
            plan.error = error
        if plan.form in (c.GDA_LINEAR, c.GDA_SHARED):
            plan.weights = (<Weights?>weights).data(plan, plan.blas, 1, outputs, p, False)
            plan.intercepts = layout.keep(self.kept, intercepts, outputs)
        if plan.form == c.GDA_LINEAR and weights.for_dots is not None:
            plan.dot_weights = cnp.PyArray_DATA(weights.for_dots)
        cdef ptrdiff_t count = 1 if plan.form == c.GDA_SHARED else outputs
        if plan.form == c.GDA_DIAGONAL:
            plan.factors, plan.factor_size = layout.keep(self.kept, factors, count * p), p
        elif plan.form != c.GDA_LINEAR:
            plan.factors = (<Weights?>factors).data(plan, plan.blas, count, p, p, True)
            plan.factor_size = (<Weights>factors).size
        if plan.form != c.GDA_LINEAR:
            plan.centres = layout.keep(self.kept, centres, count * p)

    @property
    def cycles(self):
        """Roughly, processor cycles to score a row."""
        return c.gda_score_cycles(&self.c)

    @property
    def blas(self):
        return self.c.blas


cdef class Job:
    """A float64 plan and an ending. `make_narrow` gives the float32 plan, or None, when needed."""

    cdef readonly Plan wide
    cdef Plan narrow
    cdef object make_narrow, resolve_threads
    cdef Weights gains
    cdef cnp.ndarray table
    cdef c.gda_output output
    cdef bint has_values, flat

    def __cinit__(self, Plan wide not None, str ending, resolve_threads, *, make_narrow=None,
                  cnp.ndarray table=None, ptrdiff_t top=1, Weights gains=None, ptrdiff_t degrees=0):
        cdef ptrdiff_t outputs = wide.c.n_outputs
        cdef c.gda_ending end = ENDINGS[ending]
        self.wide, self.resolve_threads, self.gains = wide, resolve_threads, gains
        if end != c.GDA_CHEAPEST_LABEL:
            self.make_narrow = make_narrow
        self.has_values = end not in (c.GDA_LABEL, c.GDA_CHEAPEST_LABEL)
        self.flat = not self.has_values or end in (
            c.GDA_DIFFERENCE, c.GDA_LOG_SUM, c.GDA_TYPICALITY
        )
        self.output.ending, self.output.degrees = end, degrees
        self.output.tails = wide.c.kernels.chi_square_tails
        self.output.width = 1 if self.flat else top if end == c.GDA_TOP else outputs
        if wide.c.kernels.size != sizeof(double):
            raise ValueError("a job starts from a float64 plan")
        if not 1 <= top <= outputs or end == c.GDA_DIFFERENCE and outputs != 2:
            raise ValueError("this ending does not fit the plan")
        if end == c.GDA_CHEAPEST_LABEL:
            self.output.gains = (<Weights?>gains).data(&wide.c, False, 1, outputs, outputs, False)
        if not self.has_values or end == c.GDA_TOP:
            if table is None or table.dtype.hasobject:
                raise TypeError("the labels must be of a fixed size")
            self.table = table
            self.output.label_table = <char *>contiguous(table, cnp.PyArray_TYPE(table), outputs)
            self.output.label_size = cnp.PyArray_ITEMSIZE(table)
            self.output.labels_are_positions = (
                table.dtype == np.int64 and table.tolist() == list(range(outputs))
            )

    @property
    def row_shape(self):
        """The shape of one row's result."""
        return () if self.flat else (self.output.width,)

    cdef const c.gda_plan *narrow_plan(self, double cycles, bint narrow_results) except? NULL:
        cdef Plan made
        cdef bint screened = self.output.ending == c.GDA_LABEL and (
            c.gda_score_cycles(&self.wide.c) > SCREENED_CYCLES
        )
        if cycles < NARROW_CYCLES or not (narrow_results or screened):
            return NULL
        if self.make_narrow is not None:
            made = self.make_narrow()
            if made is not None and (
                made.c.kernels.size != sizeof(float) or made.c.blas != self.wide.c.blas
                or made.c.n_features != self.wide.c.n_features
                or made.c.n_outputs != self.wide.c.n_outputs
            ):
                raise ValueError("the float32 plan does not match the float64 plan")
            if self.narrow is None:  # another thread may be using the one that it made
                self.narrow = made
            self.make_narrow = None
        return NULL if self.narrow is None else &self.narrow.c

    cdef bint execute(self, c.gda_score_job *job, ptrdiff_t total_rows, n_threads) except -1:
        cdef double cycles = c.gda_score_cycles(&self.wide.c) * total_rows
        job.wide = &self.wide.c
        job.narrow = self.narrow_plan(cycles, job.output.value_type == c.GDA_F32)
        job.whole = job.x.n_rows == total_rows
        job.n_threads = 1
        if c.gda_useful_threads(cycles, 2) > 1:
            job.n_threads = self.resolve_threads(n_threads)
        if cycles < NARROW_CYCLES:  # sooner done than the GIL is handed over
            status = c.gda_score(job)
        else:
            with nogil:
                status = c.gda_score(job)
        return checked(status) == c.GDA_OK

    def run(self, block, bint narrow_results, cnp.ndarray values, cnp.ndarray labels,
            cnp.ndarray unscored, ptrdiff_t total_rows, n_threads):
        """Score a block of a table of `total_rows`. False if it has marked rows as `unscored`."""
        cdef c.gda_matrix x
        _alive = describe(block, &x)
        if x.n_columns != self.wide.c.n_features:
            raise ValueError("the rows do not fit this plan")
        cdef ptrdiff_t size = x.n_rows * self.output.width
        cdef c.gda_score_job job
        job.x, job.output = &x, self.output
        job.unscored = <uint8_t *>contiguous(unscored, cnp.NPY_BOOL, x.n_rows)
        job.output.value_type = c.GDA_F32 if narrow_results else c.GDA_F64
        if self.has_values:
            number = cnp.NPY_FLOAT32 if narrow_results else cnp.NPY_FLOAT64
            job.output.values = <char *>contiguous(values, number, size)
        if self.table is not None:
            job.output.labels = <char *>contiguous(labels, cnp.PyArray_TYPE(self.table), size)
            if cnp.PyArray_ITEMSIZE(labels) != self.output.label_size:
                raise ValueError("the labels do not fit this table")
        return self.execute(&job, total_rows, n_threads)

    def quick(self, cnp.ndarray rows not None, n_threads):
        """The result for a plain array of modest size, or None if it needs any more care."""
        if (
            cnp.PyArray_NDIM(rows) != 2 or cnp.PyArray_DIM(rows, 1) != self.wide.c.n_features
            or number_type(rows) < 0 or self.output.ending == c.GDA_TOP
            or c.gda_score_cycles(&self.wide.c) * cnp.PyArray_DIM(rows, 0) > QUICK_CYCLES
        ):
            return None
        cdef c.gda_matrix x
        _alive = describe(rows, &x)
        cdef c.gda_score_job job
        cdef cnp.npy_intp[2] shape = [x.n_rows, self.output.width]
        cdef cnp.ndarray result
        cdef bint narrow_results = x.rows.type == c.GDA_F32
        job.x, job.output, job.unscored = &x, self.output, NULL
        job.output.value_type = c.GDA_F32 if narrow_results else c.GDA_F64
        if self.has_values:
            number = cnp.NPY_FLOAT32 if narrow_results else cnp.NPY_FLOAT64
            result = cnp.PyArray_EMPTY(1 if self.flat else 2, shape, number, 0)
            job.output.values = cnp.PyArray_BYTES(result)
        else:
            result = np.empty(x.n_rows, self.table.dtype)
            job.output.labels = cnp.PyArray_BYTES(result)
        return result if self.execute(&job, x.n_rows, n_threads) else None
