# Labels, sums by class and factorisation.
cimport native as c
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, fabs, fmax, fmin, sqrt
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport INT32_MAX, int32_t
from libc.stdlib cimport free
from libc.string cimport memcpy

import numpy as np

cdef dict SCATTER_KINDS = {
    "class": c.GDA_PER_CLASS, "pooled": c.GDA_POOLED, "diagonal": c.GDA_VARIANCES
}
cdef double n_merges = 0


cdef class Codes:
    """Labels numbered from 0. `distinct` holds the label of each number."""

    cdef cnp.ndarray codes
    cdef ptrdiff_t n_codes
    cdef readonly object distinct

    def __cinit__(self, cnp.ndarray labels not None, int n_threads):
        if cnp.PyArray_NDIM(labels) != 1 or len(labels) > INT32_MAX:
            raise ValueError("gda's core expected a short 1-D array of labels")
        self.codes = new_array(cnp.NPY_INT32, len(labels))
        if labels.dtype.hasobject:
            self.distinct = self.encode_objects(labels)
        else:
            self.distinct = self.encode_bytes(labels, n_threads)
        self.n_codes = len(self.distinct)

    cdef encode_bytes(self, cnp.ndarray labels, int n_threads):
        cdef c.gda_labels view = c.gda_labels(
            cnp.PyArray_BYTES(labels), len(labels), cnp.PyArray_STRIDE(labels, 0),
            cnp.PyArray_ITEMSIZE(labels),
        )
        cdef int32_t *codes = <int32_t *>cnp.PyArray_DATA(self.codes)
        cdef int32_t *examples
        cdef ptrdiff_t n_codes
        with nogil:
            status = c.gda_encode(view, n_threads, codes, &examples, &n_codes)
        try:
            checked(status)
            rows = new_array(cnp.NPY_INT32, n_codes)
            memcpy(cnp.PyArray_DATA(rows), examples, n_codes * sizeof(int32_t))
        finally:
            free(examples)
        return labels[rows]

    cdef encode_objects(self, cnp.ndarray labels):
        cdef int32_t *codes = <int32_t *>cnp.PyArray_DATA(self.codes)
        cdef dict known = {}
        cdef ptrdiff_t i
        for i in range(len(labels)):
            label = cnp.PyArray_GETITEM(labels, cnp.PyArray_GETPTR1(labels, i))
            code = known.get(label)
            if code is None:
                code = known[label] = len(known)
            codes[i] = code
        return np.fromiter(known, dtype=object, count=len(known))

    def examples(self, ptrdiff_t count):
        """(codes, count): the first rows of each, and where those are too few its first again."""
        cdef const int32_t *codes = <int32_t *>cnp.PyArray_DATA(self.codes)
        rows, sizes = np.zeros((self.n_codes, count), np.intp), np.zeros(self.n_codes, np.intp)
        cdef ptrdiff_t *row = <ptrdiff_t *>cnp.PyArray_DATA(rows)
        cdef ptrdiff_t *size = <ptrdiff_t *>cnp.PyArray_DATA(sizes)
        cdef ptrdiff_t i, wanted = rows.size
        for i in range(len(self.codes)):
            if size[codes[i]] < count:
                row[codes[i] * count + size[codes[i]]] = i
                size[codes[i]] += 1
                wanted -= 1
                if not wanted:
                    break
        return np.where(np.arange(count) < sizes[:, None], rows, rows[:, :1])

    def to_numpy(self):
        """The number of each row's label."""
        return self.codes.copy()


cdef class Sums:
    """Room for the weights, means and scatter of `capacity` classes, in the core's layout."""

    cdef c.gda_sums c
    cdef cnp.ndarray storage
    cdef double *fade  # by matrix: a factor that its scatter has yet to be multiplied by
    cdef double *stamp
    cdef ptrdiff_t n_matrices, stride

    def __cinit__(self, str kind, ptrdiff_t n_features, ptrdiff_t capacity):
        if n_features < 1 or capacity < 0:
            raise ValueError("sums need a feature")
        self.c.kind = SCATTER_KINDS[kind]
        self.c.n_features, self.c.n_classes = n_features, capacity
        self.stride = c.gda_round_up(n_features, c.GDA_PAD)
        self.n_matrices = 1 if self.c.kind == c.GDA_POOLED else capacity
        cdef ptrdiff_t i, rows = 1 if self.c.kind == c.GDA_VARIANCES else n_features
        # As Python integers, which cannot overflow.
        size = (<object>self.n_matrices * rows + 2 * <object>capacity) * self.stride
        self.storage = aligned_zeros(cnp.NPY_FLOAT64, size + 3 * capacity + self.n_matrices)
        self.c.scatter = <double *>cnp.PyArray_DATA(self.storage)
        self.c.means = self.c.scatter + self.n_matrices * c.gda_matrix_size(&self.c)
        self.c.weights = self.c.means + 2 * capacity * self.stride
        self.fade = self.c.weights + 2 * capacity
        self.stamp = self.fade + self.n_matrices
        for i in range(self.n_matrices):
            self.fade[i] = 1

    cdef view(self, double *start, double *end):
        return self.storage[start - self.c.scatter:end - self.c.scatter]

    @property
    def capacity(self):
        return self.c.n_classes

    @property
    def weights(self):
        """(capacity, 2): the sum of the weights and of their squares."""
        return self.view(self.c.weights, self.fade).reshape(self.c.n_classes, 2)

    @property
    def means(self):
        """(capacity, 2, n_features): the means, and what rounding left out of them."""
        padded = self.view(self.c.means, self.c.weights).reshape(self.c.n_classes, 2, self.stride)
        return padded[:, :, :self.c.n_features]

    @property
    def stamps(self):
        """(capacity,): a number that changes whenever a class is merged into."""
        return self.view(self.stamp, self.stamp + self.c.n_classes)

    def export_weights(self, slots):
        """Copies of the two columns of `weights`, for these classes."""
        cdef cnp.ndarray checked = self.checked_slots(slots)
        cdef const ptrdiff_t *slot = <ptrdiff_t *>cnp.PyArray_DATA(checked)
        cdef ptrdiff_t k, K = len(checked)
        sums, squares = new_array(cnp.NPY_FLOAT64, K), new_array(cnp.NPY_FLOAT64, K)
        cdef double *to_sums = doubles(sums, K)
        cdef double *to_squares = doubles(squares, K)
        for k in range(K):
            to_sums[k], to_squares[k] = self.c.weights[2 * slot[k]], self.c.weights[2 * slot[k] + 1]
        return sums, squares

    def export_means(self, slots):
        """(slots, n_features)"""
        cdef cnp.ndarray checked = self.checked_slots(slots)
        cdef const ptrdiff_t *slot = <ptrdiff_t *>cnp.PyArray_DATA(checked)
        cdef cnp.npy_intp[2] shape = [len(checked), self.c.n_features]
        cdef cnp.ndarray means = cnp.PyArray_EMPTY(2, shape, cnp.NPY_FLOAT64, 0)
        cdef double *to = <double *>cnp.PyArray_DATA(means)
        cdef ptrdiff_t k, size = shape[1] * sizeof(double)
        for k in range(shape[0]):
            memcpy(to + k * shape[1], self.c.means + 2 * slot[k] * self.stride, size)
        return means

    cdef cnp.ndarray checked_slots(self, slots):
        cdef cnp.ndarray checked = new_array(cnp.NPY_INTP, len(slots))
        cdef ptrdiff_t *to = <ptrdiff_t *>cnp.PyArray_DATA(checked)
        cdef ptrdiff_t i
        for i in range(len(checked)):
            to[i] = slots[i]
            if not 0 <= to[i] < self.c.n_classes:
                raise IndexError("no such class in these sums")
        return checked

    cdef void settle(self, const ptrdiff_t *slots, ptrdiff_t count) noexcept:
        """Apply the pending fade to the scatter of these classes, before anything is added."""
        cdef ptrdiff_t i, j, matrix
        for i in range(count):
            matrix = 0 if self.c.kind == c.GDA_POOLED else slots[i] if slots else i
            if self.fade[matrix] != 1:
                scatter = c.gda_scatter_of(&self.c, matrix)
                for j in range(c.gda_matrix_size(&self.c)):
                    scatter[j] *= self.fade[matrix]
                self.fade[matrix] = 1

    def export_scatter(self, slots):
        """A stack of the scatter matrices, or variances, of these classes; of one, if pooled."""
        cdef cnp.ndarray order = self.checked_slots(slots)
        cdef ptrdiff_t *matrices = <ptrdiff_t *>cnp.PyArray_DATA(order)
        cdef ptrdiff_t i, k, p = self.c.n_features
        cdef bint pooled = self.c.kind == c.GDA_POOLED
        cdef ptrdiff_t count = 1 if pooled else len(order)
        cdef ptrdiff_t size = p if self.c.kind == c.GDA_VARIANCES else p * p
        cdef cnp.ndarray full = new_array(cnp.NPY_FLOAT64, count * size)
        cdef double *to = <double *>cnp.PyArray_DATA(full)
        with nogil:
            for i in range(count):
                k = 0 if pooled else matrices[i]
                c.gda_export_scatter(&self.c, k, self.fade[k], to + i * size)
        if self.c.kind == c.GDA_VARIANCES:
            return full.reshape(count, p)
        return full.reshape(count, p, p)

    def variances(self, slots):
        """The diagonals of what `export_scatter` gives."""
        rows = c.gda_matrix_size(&self.c) // self.stride
        matrices = [0] if self.c.kind == c.GDA_POOLED else self.checked_slots(slots)
        step = 1 if self.c.kind == c.GDA_VARIANCES else self.stride + 1
        flat = self.view(self.c.scatter, self.c.means).reshape(self.n_matrices, rows * self.stride)
        fades = self.view(self.fade, self.fade + self.n_matrices)[matrices, None]
        return flat[matrices, :self.c.n_features * step:step] * fades

    def inflations(self, int n_threads):
        """(matrices, 3): each one's `gda_inflation`."""
        if self.c.kind == c.GDA_VARIANCES:
            raise ValueError("these sums have no matrices")
        found = np.empty((self.n_matrices, 3))
        cdef c.gda_inflation *to = <c.gda_inflation *>doubles(found, found.size)
        with nogil:
            status = c.gda_probe(target.fit, &self.c, n_threads, to)
        checked(status)
        return found

    def extremes(self, slots):
        """(2, p): in these classes, the least usual size that is not 0, and the most possible."""
        cdef cnp.ndarray classes = self.checked_slots(slots)
        cdef ptrdiff_t i, j, k, p = self.c.n_features
        cdef ptrdiff_t step = 1 if self.c.kind == c.GDA_VARIANCES else self.stride + 1
        cdef cnp.ndarray result = new_array(cnp.NPY_FLOAT64, 2 * p)
        cdef double *least = <double *>cnp.PyArray_DATA(result)
        cdef double *most = least + p
        cdef double *scatter
        cdef double weight, row, behind = 0, mean, root, usual
        for j in range(p):
            least[j], most[j] = INFINITY, 0
        for k in range(self.c.n_classes if self.c.kind == c.GDA_POOLED else 0):
            behind += self.c.weights[2 * k]
        for i in range(len(classes)):
            k = (<ptrdiff_t *>cnp.PyArray_DATA(classes))[i]
            scatter, weight = c.gda_scatter_of(&self.c, k), self.c.weights[2 * k]
            if not weight:
                continue
            row = min(1, self.c.weights[2 * k + 1] / weight)  # light weights must not hide a value
            weight = max(weight, behind) / self.fade[0 if behind else k]
            weight, row = 1 / sqrt(weight), 1 / sqrt(row)
            for j in range(p):
                mean, root = fabs(self.c.means[2 * k * self.stride + j]), sqrt(scatter[j * step])
                usual = mean + root * weight
                least[j] = min(least[j], usual) if usual else least[j]
                most[j] = max(most[j], mean + root * row)
        return result.reshape(2, p)

    def scale_column(self, ptrdiff_t j, double factor):
        """As if that column had been multiplied by this."""
        if not 0 <= j < self.c.n_features or self.c.kind == c.GDA_VARIANCES:
            raise IndexError("no such column in these matrices")
        shape = self.n_matrices, self.c.n_features, self.stride
        matrices = self.view(self.c.scatter, self.c.means).reshape(shape)
        matrices[:, j] *= factor
        matrices[:, :, j] *= factor
        self.means[:, :, j] *= factor

    def import_scatter(self, scatter):
        """Set the scatter of every class, from the shape that `export_scatter` gives."""
        rows = c.gda_matrix_size(&self.c) // self.stride
        padded = self.view(self.c.scatter, self.c.means).reshape(self.n_matrices, rows, self.stride)
        padded[:, :, :self.c.n_features] = scatter.reshape(self.n_matrices, rows, self.c.n_features)

    def resized(self, ptrdiff_t n_classes, ptrdiff_t capacity):
        """A copy of the first `n_classes`, with room for `capacity`."""
        if not 0 <= n_classes <= min(capacity, self.c.n_classes):
            raise IndexError("no such class in these sums")
        cdef Sums copy = Sums(list(SCATTER_KINDS)[self.c.kind], self.c.n_features, capacity)
        cdef ptrdiff_t matrices = 1 if self.c.kind == c.GDA_POOLED else n_classes
        cdef size_t size = sizeof(double)
        memcpy(copy.c.weights, self.c.weights, 2 * n_classes * size)
        memcpy(copy.c.means, self.c.means, 2 * n_classes * self.stride * size)
        memcpy(copy.c.scatter, self.c.scatter, matrices * c.gda_matrix_size(&self.c) * size)
        memcpy(copy.stamp, self.stamp, n_classes * size)
        memcpy(copy.fade, self.fade, matrices * size)
        return copy

    def accumulate(self, block, Codes labels not None, slots, weights, bint skip_incomplete,
                   str products, int n_threads, frame=None):
        """Add rows. Returns how many were skipped, or None if bad input has spoilt the sums.

        The `products` are "float64", "blas", "float32" or "integers". For float32, `frame` is
        the columns' scales and reaches; for integers, the centres of each code.
        """
        cdef c.gda_matrix x
        _alive = describe(block, &x)
        if x.n_columns != self.c.n_features or len(slots) != labels.n_codes:
            raise ValueError("the rows do not fit these sums")
        codes = labels.codes
        if len(set(slots)) < len(slots):  # as 0.0 and -0.0 are one class
            slots, firsts, places = np.unique(slots, return_index=True, return_inverse=True)
            codes = places.astype(np.int32)[codes]
            frame = frame[firsts] if products == "integers" else frame
        cdef cnp.ndarray classes = self.checked_slots(slots)
        cdef c.gda_fit_job job = c.gda_fit_job(
            arithmetic=c.gda_arithmetic(
                target.fit, target.fit.sums, products == "blas", NULL, NULL
            ),
            x=&x,
            codes=<int32_t *>contiguous(codes, cnp.NPY_INT32, x.n_rows),
            slots=<ptrdiff_t *>cnp.PyArray_DATA(classes),
            n_codes=len(classes),
            weights=NULL,
            centres=NULL,
            skip_incomplete=skip_incomplete,
            sums=self.c,
            n_threads=n_threads,
        )
        cdef ptrdiff_t n_skipped
        if weights is not None:
            job.weights = doubles(weights, x.n_rows)
        if products == "blas":
            load_blas()
        elif products != "float64":
            if weights is not None or skip_incomplete or self.c.kind == c.GDA_VARIANCES:
                raise ValueError("these sums need float64")
        if products == "float32":
            scale = np.zeros((2, c.gda_round_up(x.n_columns, c.GDA_ROW_PAD)), np.float32)
            scale[:, :x.n_columns] = frame
            job.arithmetic.sums = target.float32_sums
            job.arithmetic.scale = <float *>cnp.PyArray_DATA(scale)
            job.arithmetic.reach = <float *>cnp.PyArray_DATA(scale[1])
        elif products == "integers":
            job.arithmetic.sums = target.integer_sums
            job.centres = doubles(frame, job.n_codes * x.n_columns)
        self.settle(job.slots, job.n_codes)
        with nogil:
            status = c.gda_accumulate(&job, &n_skipped)
        return n_skipped if checked(status) == c.GDA_OK else None

    def centre(self, rows, slots, weights, places, pivots, cnp.ndarray out not None):
        """Write rows that are in these sums to their `places` in `out`, as a root of the scatter.

        A place of -1 marks the first row of a class, and one below that a row to pass over. The
        first is not written: it sets the class's pivot, from which the others make up for it.
        That is a Householder reflection of the centred rows.
        """
        cdef ptrdiff_t i, j, n = len(rows), p = self.c.n_features, n_out = len(out)
        cdef cnp.ndarray classes = self.checked_slots(slots)
        cdef ptrdiff_t *slot = <ptrdiff_t *>contiguous(classes, cnp.NPY_INTP, n)
        cdef ptrdiff_t *place = <ptrdiff_t *>contiguous(places, cnp.NPY_INTP, n)
        cdef double *weight = doubles(weights, n)
        cdef double *x = doubles(rows, n * p)
        cdef double *all_pivots = doubles(pivots, self.c.n_classes * p)
        cdef double *to = doubles(out, n_out * p)
        cdef double *mean
        cdef double *pivot
        cdef double root
        for i in range(n):
            if place[i] >= n_out:
                raise IndexError("no such row")
        with nogil:
            for i in range(n):
                mean, pivot = self.c.means + 2 * slot[i] * self.stride, all_pivots + slot[i] * p
                root = sqrt(weight[i])
                if place[i] == -1:
                    root /= root + sqrt(self.c.weights[2 * slot[i]])
                    for j in range(p):
                        pivot[j] = (
                            root * (x[i * p + j] - mean[j]) + (1 - root) * mean[self.stride + j]
                        )
                elif place[i] >= 0:
                    for j in range(p):
                        to[place[i] * p + j] = root * (x[i * p + j] - mean[j] - pivot[j])

    def merge(self, Sums other not None, slots, double fade, rows=None, owners=None,
              bint blas=False):
        """Multiply every weight by `fade`, then add class i of `other` to class `slots[i]`.

        Where `other` has variances in place of matrices, its scatter is the products of `rows`,
        and `owners` are their classes there.
        """
        global n_merges
        cdef cnp.ndarray classes = self.checked_slots(slots)
        cdef ptrdiff_t *to = <ptrdiff_t *>cnp.PyArray_DATA(classes)
        cdef c.gda_sums added = other.c
        cdef ptrdiff_t i
        cdef c.gda_scatter_rows factor = c.gda_scatter_rows(NULL, NULL, 0)
        if (added.kind == self.c.kind) != (rows is None) or (
            added.n_features != self.c.n_features or len(classes) > added.n_classes or other is self
        ):
            raise ValueError("these sums do not fit together")
        if rows is not None:
            factor.count = len(owners)
            factor.values = doubles(rows, factor.count * self.c.n_features)
            factor.owners = <ptrdiff_t *>contiguous(owners, cnp.NPY_INTP, factor.count)
            for i in range(factor.count):
                if not 0 <= factor.owners[i] < len(classes):
                    raise IndexError("no such class in these sums")
        if blas:
            load_blas()
        added.n_classes = len(classes)
        for i in range(added.n_classes if added.kind != c.GDA_POOLED else 1):
            if other.fade[i] != 1:
                other = other.resized(added.n_classes, added.n_classes)
                other.settle(NULL, added.n_classes)
                added = other.c
                break
        if fade != 1:
            for i in range(self.c.n_classes):
                self.c.weights[2 * i] *= fade
                self.c.weights[2 * i + 1] *= fade * fade
            for i in range(self.n_matrices):
                self.fade[i] *= fade
        self.settle(to, added.n_classes)
        n_merges += 1
        for i in range(added.n_classes):
            self.stamp[to[i]] = n_merges
        with nogil:
            status = c.gda_merge(target.fit, blas, &self.c, &added, to, factor)
        checked(status)


def whiten(covariances, scales, bint blas, int n_threads, ptrdiff_t step):
    """Whiteners, log determinants and least unexplained shares of a stack of covariances.

    Ctrl-C is heard after every `step` of them.
    """
    cdef ptrdiff_t first, count, p
    count, p = scales.shape
    if p < 1 or step < 1:
        raise ValueError("a covariance needs a feature")
    cdef double *covariance = doubles(covariances, count * p * p)
    cdef double *scale = doubles(scales, count * p)
    cdef cnp.ndarray whiteners = new_array(cnp.NPY_FLOAT64, count * p * p)
    cdef cnp.ndarray log_determinants = new_array(cnp.NPY_FLOAT64, count)
    cdef cnp.ndarray shares = new_array(cnp.NPY_FLOAT64, count)
    cdef c.gda_factor_job job
    job.kernels, job.blas, job.order, job.n_threads = target.fit, blas, p, n_threads
    if blas:
        load_blas()
    for first in range(0, count, step):
        PyErr_CheckSignals()
        job.count = min(step, count - first)
        job.covariances, job.scales = covariance + first * p * p, scale + first * p
        job.whiteners = <double *>cnp.PyArray_DATA(whiteners) + first * p * p
        job.log_determinants = <double *>cnp.PyArray_DATA(log_determinants) + first
        job.least_shares = <double *>cnp.PyArray_DATA(shares) + first
        with nogil:
            status = c.gda_whiten(&job)
        checked(status)
    return whiteners.reshape(count, p, p), log_determinants, shares
