# What rounding may have done to a variance. Each is one call where NumPy would take several.
cimport cython

cnp.import_umath()

#: How far a few operations may have moved a value, as a share of its size.
cdef double rounding = 2 * 2.220446049250313e-16
ROUNDING = rounding


@cython.ufunc
cdef double rounding_noise(double size) noexcept nogil:
    # Kept within what can be squared, and so never 0.
    cdef double deviation = fmin(fabs(size), 1e140) * rounding + 1e-153
    return deviation * deviation


@cython.ufunc
cdef double rank_scale(double variance, double noise, double n_columns, double most_share,
                       double tolerance) noexcept nogil:
    return sqrt(variance + fmax(noise, fmin(n_columns * noise, most_share * variance)) / tolerance)
