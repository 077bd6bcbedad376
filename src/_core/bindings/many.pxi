# Many models in one call.

cdef dict MANY_KINDS = {
    "matrices": c.GDA_MATRICES,
    "squared norms": c.GDA_SQUARED_NORM,
    "solve": c.GDA_SOLVE,
    "solve and judge": c.GDA_SOLVE_AND_JUDGE,
    "spectrum": c.GDA_SPECTRUM,
    "products": c.GDA_PRODUCTS,
}


cdef c.gda_stack stack_of(array, ptrdiff_t n_models, ptrdiff_t n_rows, ptrdiff_t n_columns,
                          bint is_written=False) except *:
    """Of float64, with any strides; with any number of rows if `n_rows` is negative."""
    cdef c.gda_stack stack = c.gda_stack(NULL, 0, 0, 0, 0)
    if array is None:
        return stack
    cdef cnp.ndarray values = array
    if (
        number_type(values) != c.GDA_F64 or not cnp.PyArray_ISALIGNED(values)
        or cnp.PyArray_NDIM(values) != 3 or cnp.PyArray_DIM(values, 0) != n_models
        or cnp.PyArray_DIM(values, 2) != n_columns or 0 <= n_rows != cnp.PyArray_DIM(values, 1)
        or (is_written and not cnp.PyArray_ISWRITEABLE(values))
    ):
        raise ValueError(f"gda's core expected float64 of shape {(n_models, n_rows, n_columns)}")
    stack.data, stack.count = <double *>cnp.PyArray_DATA(values), cnp.PyArray_DIM(values, 1)
    stack.model = cnp.PyArray_STRIDE(values, 0) // <ptrdiff_t>sizeof(double)
    stack.row = cnp.PyArray_STRIDE(values, 1) // <ptrdiff_t>sizeof(double)
    stack.column = cnp.PyArray_STRIDE(values, 2) // <ptrdiff_t>sizeof(double)
    return stack


def fit_many(str kind, base, rows, int n_threads, *, results=None, values=None, vectors=None,
             weights=None, diagonal=None, units=None, common=None):
    """Fill `results` and `values`, as `gda_many_job` describes. Arrays are (models, rows, p)."""
    cdef c.gda_many_job job
    rows = tuple(rows)
    job.kind, job.n_row_sets = MANY_KINDS[kind], len(rows)
    job.n_models, _, job.order = (rows[0] if base is None else base).shape
    cdef ptrdiff_t i, B = job.n_models, p = job.order
    cdef bint exports = job.kind == c.GDA_MATRICES
    cdef bint multiplies = job.kind == c.GDA_PRODUCTS
    needed = [results] if exports else [rows or None] if multiplies else [values, units]
    needed += [] if exports or job.kind == c.GDA_SQUARED_NORM else [vectors, results]
    needed += [] if units is None else [weights, diagonal]
    if p < 1 or job.n_row_sets > c.GDA_MOST_ROW_SETS or any([each is None for each in needed]):
        raise ValueError("this job lacks an array")
    for i in range(job.n_row_sets):
        job.rows[i] = stack_of(rows[i], B, -1, p)
    job.base, job.vectors = stack_of(base, B, p, p), stack_of(vectors, B, -1, p)
    job.weights, job.diagonal = stack_of(weights, B, 1, 2), stack_of(diagonal, B, 1, p)
    job.units = stack_of(units, B, 1, p)
    job.common = NULL if common is None else doubles(common, p * p)
    cdef ptrdiff_t width = job.rows[0].count if multiplies else p
    job.results = stack_of(results, B, p if exports else job.vectors.count, width, True)
    job.values = stack_of(values, B, 1, p if job.kind == c.GDA_SPECTRUM else 1, True)
    with nogil:
        status = c.gda_fit_many(target.fit, &job, n_threads)
    checked(status)


def centre_many(values, picks, centres, codes, units, results, int n_threads):
    """As `gda_centring_job` describes; returns the squares. Arrays are (rows, p, models)."""
    cdef c.gda_centring_job job
    cdef ptrdiff_t n = len(picks), p = values.shape[1], S = values.shape[2]
    job.n_models, job.order, squares = S, p, np.empty((p, S))
    job.values = stack_of(values.transpose(2, 0, 1), S, -1, p)
    job.centres = c.gda_stack(doubles(centres, len(centres) * p * S), len(centres), 1, p * S, S)
    job.results = c.gda_stack(doubles(results, n * p * S), n, 1, p * S, S)
    job.units.data, job.squares.data = doubles(units, p * S), doubles(squares, p * S)
    job.picks = <ptrdiff_t *>contiguous(picks, cnp.NPY_INTP, n)
    job.codes = <ptrdiff_t *>contiguous(codes, cnp.NPY_INTP, n)
    cdef ptrdiff_t i
    for i in range(n):
        if not (0 <= job.picks[i] < job.values.count and 0 <= job.codes[i] < job.centres.count):
            raise IndexError("no such row")
    if p * S:
        with nogil:
            c.gda_centre_many(&job, n_threads)
    return squares


def label_columns(Codes codes not None, places, ptrdiff_t n_columns):
    """Of labels that were numbered row by row: (columns, rows) `places`, and each one's count."""
    cdef ptrdiff_t b, i, first, K = codes.n_codes, n = len(codes.codes) // n_columns
    cdef const int32_t *code = <int32_t *>cnp.PyArray_DATA(codes.codes)
    cdef const int32_t *place = <int32_t *>contiguous(places, cnp.NPY_INT32, K)
    if K and places.view(np.uint32).max() >= K:
        raise IndexError("no such class")
    cdef cnp.ndarray found = np.empty((n_columns, n), np.int32)
    cdef cnp.ndarray counts = np.zeros((n_columns, K), np.intp)
    cdef int32_t *to = <int32_t *>cnp.PyArray_DATA(found)
    cdef ptrdiff_t *count = <ptrdiff_t *>cnp.PyArray_DATA(counts)
    cdef int32_t own
    for first in range(0, n, 256):  # which stay in cache while each column reads them
        for b in range(n_columns):
            for i in range(first, min(first + 256, n)):
                own = to[b * n + i] = place[code[i * n_columns + b]]
                count[b * K + own] += 1
    return found, counts


def sum_by_label(rows, codes, ptrdiff_t n_classes, shift, int n_threads, squares=None):
    """(labellings, classes, p): the sums of the rows less `shift`, for (labellings, n) codes.

    Their squares are added to any `squares`, by column.
    """
    cdef c.gda_matrix x
    _alive = describe(rows, &x)
    if x.columns != NULL and x.n_columns > 1 or len(codes) < 1:
        raise ValueError("gda's core expected rows of adjacent values, and a labelling")
    cdef c.gda_label_job job
    cdef bint is_small = x.rows.type > c.GDA_F16
    job.n_labellings, job.n_classes, job.x, job.n_threads = len(codes), n_classes, &x, n_threads
    job.codes = <int32_t *>contiguous(codes, cnp.NPY_INT32, job.n_labellings * x.n_rows)
    if codes.size and codes.view(np.uint32).max() >= n_classes:
        raise IndexError("no such class")
    sums = np.zeros((job.n_labellings, n_classes, x.n_columns))
    job.kernels = target.float32 if is_small else target.float64
    job.shift, job.sums = doubles(shift, x.n_columns), doubles(sums, sums.size)
    job.squares = NULL if squares is None else doubles(squares, x.n_columns)
    job.add_squares = target.fit.add_tile_squares
    with nogil:
        status = c.gda_sum_by_label(&job)
    checked(status)
    return sums
