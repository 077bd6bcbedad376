from libc.math cimport rint


cdef inline double ramp(double x, double full, double none) noexcept nogil:
    return fmin(fmax((none - x) / (none - full), 0), 1)


def weakness(rows, means, spreads, noise, double margin, double slack=1):
    """(..., K, p), from 0 to 1: how far each variance rests on a few rows. None if none does.

    `spreads` are the variances, with no correction for degrees of freedom. One that is no more
    than `noise` rests on no row. Otherwise only a column of two values can be told from its
    moments: if they are middle ± half, then E z² - 2 middle E z is the same in every class.
    For rougher moments, `slack` multiplies the tolerances.
    """
    cdef ptrdiff_t K, p, at, size = means.size
    K, p = means.shape[means.ndim - 2], means.shape[means.ndim - 1]
    cdef double *n = doubles(rows, K)
    cdef double *mean = doubles(means, size)
    cdef double *spread = doubles(spreads, size)
    cdef double *least = doubles(noise, size)
    cdef cnp.ndarray result = new_array(cnp.NPY_FLOAT64, size)
    cdef double *weak = <double *>cnp.PyArray_DATA(result)
    cdef bint any_weak = False
    for at in range(0, size, max(K * p, 1)):
        any_weak |= find_weak(
            K, p, n, mean + at, spread + at, least + at, margin, 1e-6 * slack, weak + at
        )
    return result.reshape(means.shape) if any_weak else None


cdef bint find_weak(ptrdiff_t K, ptrdiff_t p, const double *n, const double *mean,
                    const double *spread, const double *least, double margin, double tolerance,
                    double *weak) noexcept nogil:
    cdef ptrdiff_t k, j, at
    cdef double total = 0, origin, gap, squares, skew, between, middle, half, rate, count
    cdef bint varies, fits, is_whole, has_zero, any_weak = False
    for k in range(K):
        total += n[k]
    for j in range(p):
        origin = squares = skew = between = 0
        varies, fits, is_whole = False, True, True
        for k in range(K):
            origin += n[k] / total * mean[k * p + j]
        for k in range(K):
            at, gap = k * p + j, mean[k * p + j] - origin
            squares += n[k] / total * (spread[at] + gap * gap)
            between += n[k] / total * gap * gap
            varies |= n[k] > 0 and spread[at] > least[at]
        for k in range(K):
            at, gap = k * p + j, mean[k * p + j] - origin
            skew += n[k] / total * gap * ((spread[at] + gap * gap) / squares)
        middle = skew / (2 * between / squares) if between > 0 else 0
        half = sqrt(middle * middle + squares)
        for k in range(K):
            at = k * p + j
            weak[at] = varies and n[k] > 0
            if not weak[at]:
                continue
            rate = (1 - fabs(mean[at] - origin - middle) / half) / 2
            fits &= fabs(4 * half * half * rate * (1 - rate) - spread[at]) <= tolerance * squares
            if spread[at] > least[at]:
                count = n[k] * rate
                fits &= count > 1e-3  # classes far apart look like two values, with no row astray
                is_whole &= fabs(count - fmax(rint(count), 1)) < tolerance
                weak[at] = ramp(count / margin, 10, 30) * ramp(rate / margin, 0.1, 0.2)
        # Any two classes fit some two values. Whole counts, or a value of 0, show them to be real.
        has_zero = fabs(fabs(origin + middle) - half) < tolerance / 10 * sqrt(squares)
        for k in range(K):
            at = k * p + j
            if spread[at] > least[at] and not (fits and (is_whole or has_zero)):
                weak[at] = 0
            any_weak |= weak[at] > 0
    return any_weak
