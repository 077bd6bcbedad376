# The calls that score rows with a plan.
cimport native as c
cimport numpy as cnp
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int64_t, uint8_t

import numpy as np

cdef dict OUTPUT_KINDS = {
    "scores": c.GDA_SCORES,
    "distances": c.GDA_DISTANCES,
    "difference": c.GDA_DIFFERENCE,
    "label": c.GDA_LABEL,
    "proba": c.GDA_PROBA,
    "log_proba": c.GDA_LOG_PROBA,
    "log_sum": c.GDA_LOG_SUM,
    "top": c.GDA_TOP,
    "typicality": c.GDA_TYPICALITY,
    "log_typicality": c.GDA_TYPICALITY,
}

cdef enum:
    MOST_OUTPUTS = 6
    BRIEF_CYCLES = 20000  # less work is sooner done than the GIL is handed over


cdef class Scorer:
    """A float64 plan, and the outputs that one pass makes of its scores.

    Each of `outputs` is its kind, the width of its rows and the labels that it writes, if any.
    `cost` chooses the class of labels and typicality, and `tails` is (K, 4), for the latter.
    """

    cdef Plan plan
    cdef c.gda_output outputs[MOST_OUTPUTS]
    cdef int n_outputs
    cdef list tables
    cdef bint has_cost

    def __cinit__(self, Plan plan not None, outputs, cost, tails):
        cdef ptrdiff_t n_scores = plan.c.n_scores
        cdef const void *gains = NULL
        cdef c.gda_output *output
        cdef cnp.ndarray table
        if plan.number != cnp.NPY_FLOAT64 or not 1 <= len(outputs) <= MOST_OUTPUTS:
            raise ValueError("a scorer needs a float64 plan and a few outputs")
        self.plan, self.tables, self.has_cost = plan, [], cost is not None
        if self.has_cost:
            minus_costs = np.ascontiguousarray(-cost.T)
            gains = plan.packed(minus_costs, 1, n_scores, np.ones(n_scores), False, False, NULL)
        for kind, width, table in outputs:
            output = &self.outputs[self.n_outputs]
            self.n_outputs += 1
            self.tables.append(table)
            output.kind, output.width, output.spacing = OUTPUT_KINDS[kind], width, width
            if not suits(output, &plan.c):
                raise ValueError("this output does not fit the plan")
            if output.kind == c.GDA_TYPICALITY:
                output.tails, output.as_logs = plan.c.kernels.f_tails, kind == "log_typicality"
                output.tail_table = <const c.gda_tail *>plan.copied(tails, 4 * n_scores)
            if output.kind in (c.GDA_LABEL, c.GDA_TYPICALITY):
                output.gains = gains
            if output.kind in (c.GDA_LABEL, c.GDA_TOP):
                if table is None or table.dtype.hasobject:
                    raise TypeError("the labels must be of a fixed size")
                output.label_table = <char *>contiguous(table, cnp.PyArray_TYPE(table), n_scores)
                output.label_size = cnp.PyArray_ITEMSIZE(table)
                output.labels_are_positions = (
                    table.dtype == np.int64 and are_positions(table)
                )

    cdef bint execute(self, c.gda_score_job *job, Plan float32) except -1:
        job.float64, job.float32, job.n_outputs = &self.plan.c, NULL, self.n_outputs
        if job.x.n_columns != job.float64.n_features:
            raise ValueError("the rows do not fit this plan")
        if float32 is not None:
            job.float32 = &float32.c
            if (
                float32.number != cnp.NPY_FLOAT32 or self.has_cost
                or job.float32.blas != job.float64.blas or job.float32.form != job.float64.form
                or job.float32.n_features != job.float64.n_features
                or job.float32.n_scores != job.float64.n_scores
            ):
                raise ValueError("the float32 plan does not match the float64 plan")
        if c.gda_score_cycles(job.float64) * job.x.n_rows < BRIEF_CYCLES:
            status = c.gda_score(job)
        else:
            with nogil:
                status = c.gda_score(job)
        return checked(status) == c.GDA_OK

    def run(self, block, results, bint float32_results, cnp.ndarray unscored, bint whole,
            first, int n_threads):
        """Fill `results`: for each output its labels, then its values, as far as it has them.

        False if rows were marked as `unscored`. `whole` says that the block is the whole table.
        What goes `first` is a float32 plan, a `Screening`, or nothing.
        """
        cdef c.gda_matrix x
        _alive = describe(block, &x), tuple(results)
        cdef c.gda_output outputs[MOST_OUTPUTS]
        cdef int i, number = cnp.NPY_FLOAT32 if float32_results else cnp.NPY_FLOAT64
        cdef cnp.ndarray array
        arrays = iter(_alive[1])
        for i in range(self.n_outputs):
            outputs[i] = self.outputs[i]
            outputs[i].value_type = c.GDA_F32 if float32_results else c.GDA_F64
            size = x.n_rows * outputs[i].width
            if outputs[i].label_table:
                array = next(arrays)
                outputs[i].labels = <char *>contiguous(array, self.tables[i].dtype.num, size)
                if cnp.PyArray_ITEMSIZE(array) != outputs[i].label_size:
                    raise ValueError("the labels do not fit this table")
            if outputs[i].kind != c.GDA_LABEL:
                array = next(arrays)
                if cnp.PyArray_NDIM(array) == 2 and not cnp.PyArray_IS_C_CONTIGUOUS(array):
                    outputs[i].spacing = row_spacing(array, x.n_rows)
                    array, size = array[0], outputs[i].width
                outputs[i].values = <char *>contiguous(array, number, size)
        cdef c.gda_score_job job
        job.x, job.outputs, job.whole, job.n_threads = &x, outputs, whole, n_threads
        job.unscored = <uint8_t *>contiguous(unscored, cnp.NPY_BOOL, x.n_rows)
        job.screen = NULL
        if isinstance(first, Screening):
            (<Screening>first).attach(&job, self.plan, self.n_outputs, self.has_cost)
            first = None
        return self.execute(&job, first)

    def score_array(self, cnp.ndarray rows not None, Plan float32, int n_threads):
        """The one result of an array of numbers; None if anything about it needs more care."""
        cdef c.gda_output output = self.outputs[0]
        if (
            cnp.PyArray_NDIM(rows) != 2 or cnp.PyArray_DIM(rows, 1) != self.plan.c.n_features
            or number_type(rows) < 0 or self.n_outputs > 1 or output.kind == c.GDA_TOP
        ):
            return None
        cdef c.gda_matrix x
        _alive = describe(rows, &x)
        cdef cnp.npy_intp[2] shape = [x.n_rows, output.width]
        cdef cnp.ndarray result
        output.value_type = c.GDA_F32 if x.rows.type == c.GDA_F32 else c.GDA_F64
        if output.kind == c.GDA_LABEL:
            result = np.empty(x.n_rows, self.tables[0].dtype)
            output.labels = cnp.PyArray_BYTES(result)
        else:
            number = cnp.NPY_FLOAT32 if x.rows.type == c.GDA_F32 else cnp.NPY_FLOAT64
            result = cnp.PyArray_EMPTY(1 if has_one_value(output.kind) else 2, shape, number, 0)
            output.values = cnp.PyArray_BYTES(result)
        cdef c.gda_score_job job
        job.x, job.outputs, job.whole, job.n_threads = &x, &output, True, n_threads
        job.unscored, job.screen = NULL, NULL
        return result if self.execute(&job, float32) else None


def f_tails(distances, tails, bint as_logs):
    """The typicality of squared distances, each with its row of `tails`."""
    cdef cnp.ndarray result = np.array(distances, np.float64, order="C")
    cdef ptrdiff_t count = len(result)
    cdef const double *table = doubles(tails, 4 * count)
    target.float64.f_tails(doubles(result, count), NULL, count, <const c.gda_tail *>table, as_logs)
    return result


cdef ptrdiff_t row_spacing(cnp.ndarray array, ptrdiff_t n_rows) except -1:
    """Of rows that are a slice of wider ones, in numbers."""
    spacing, rest = divmod(cnp.PyArray_STRIDE(array, 0), cnp.PyArray_ITEMSIZE(array))
    if rest or spacing < cnp.PyArray_DIM(array, 1) or len(array) != n_rows:
        raise ValueError("the rows of these results overlap, or are too few")
    return spacing


cdef bint are_positions(cnp.ndarray labels) noexcept:
    cdef ptrdiff_t k
    for k in range(cnp.PyArray_SIZE(labels)):
        if (<int64_t *>cnp.PyArray_DATA(labels))[k] != k:
            return False
    return True


cdef bint has_one_value(c.gda_output_kind kind) noexcept:
    return kind in (c.GDA_LABEL, c.GDA_DIFFERENCE, c.GDA_LOG_SUM, c.GDA_TYPICALITY)


cdef bint suits(const c.gda_output *output, const c.gda_plan *plan) noexcept:
    if output.kind == c.GDA_TOP:
        return 1 <= output.width <= plan.n_scores
    if output.kind == c.GDA_DIFFERENCE and plan.n_scores != 2:
        return False
    return output.width == (1 if has_one_value(output.kind) else plan.n_scores)
