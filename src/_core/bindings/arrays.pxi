# NumPy arrays as the core's pointers and matrices.
cimport native as c
cimport numpy as cnp
from libc.stddef cimport ptrdiff_t
from libc.string cimport memset

cnp.import_array()


cdef int number_type(cnp.ndarray array) noexcept:
    """The core's name for the array's type, or -1 if the core cannot read it."""
    cdef int number = cnp.PyArray_TYPE(array)
    cdef ptrdiff_t size = cnp.PyArray_ITEMSIZE(array)
    if not cnp.PyArray_ISNOTSWAPPED(array):
        return -1
    if number == cnp.NPY_FLOAT64:
        return c.GDA_F64
    if number == cnp.NPY_FLOAT32:
        return c.GDA_F32
    if number == cnp.NPY_FLOAT16:
        return c.GDA_F16
    if not (cnp.PyTypeNum_ISINTEGER(number) or number == cnp.NPY_BOOL):
        return -1
    cdef int signed_type = (
        c.GDA_I64 if size == 8 else c.GDA_I32 if size == 4 else c.GDA_I16 if size == 2 else c.GDA_I8
    )
    return signed_type if cnp.PyTypeNum_ISSIGNED(number) else signed_type + 1


cdef void *contiguous(cnp.ndarray array, int number, ptrdiff_t size) except NULL:
    """The data of an array that must hold exactly `size` adjacent numbers of one type."""
    if (
        array is None
        or not cnp.PyArray_EquivTypenums(cnp.PyArray_TYPE(array), number)
        or cnp.PyArray_SIZE(array) != size
        or not cnp.PyArray_ISCARRAY_RO(array)
    ):
        raise ValueError(f"gda's core expected a contiguous array of {size} numbers")
    return cnp.PyArray_DATA(array)


cdef double *doubles(cnp.ndarray array, ptrdiff_t size) except NULL:
    return <double *>contiguous(array, cnp.NPY_FLOAT64, size)


cdef cnp.ndarray new_array(int number, ptrdiff_t size):
    cdef cnp.npy_intp length = size
    return cnp.PyArray_EMPTY(1, &length, number, 0)


cdef cnp.ndarray aligned_zeros(int number, ptrdiff_t size):
    """Zeros that start on a cache line, so that no vector straddles two."""
    cdef cnp.npy_intp length = size + c.GDA_LINE
    # A fresh page that is read before it is written faults twice, and stops every other thread.
    cdef bint is_large = size > 1 << 21
    cdef cnp.ndarray padded = (
        cnp.PyArray_ZEROS(1, &length, number, 0) if is_large else new_array(number, length)
    )
    if not is_large:
        memset(cnp.PyArray_DATA(padded), 0, cnp.PyArray_NBYTES(padded))
    cdef size_t gap = (c.GDA_LINE - <size_t>cnp.PyArray_DATA(padded) % c.GDA_LINE) % c.GDA_LINE
    cdef ptrdiff_t start = gap // cnp.PyArray_ITEMSIZE(padded)
    return padded[start:start + size]


cdef c.gda_run first_axis(cnp.ndarray array, int n_dimensions) except *:
    if array is None or cnp.PyArray_NDIM(array) != n_dimensions or number_type(array) < 0:
        raise TypeError(f"gda's core expected a {n_dimensions}-D array of native numbers")
    cdef c.gda_run run
    run.data = cnp.PyArray_BYTES(array)
    run.stride = cnp.PyArray_STRIDE(array, 0)
    run.type = <c.gda_type>number_type(array)
    return run


cdef object describe(block, c.gda_matrix *x):
    """Describe a 2-D array or a list of columns. What is returned must outlive `x`."""
    cdef ptrdiff_t j, step = 0
    cdef bint is_array = cnp.PyArray_Check(block)
    x.columns = NULL
    if is_array:
        x.rows = first_axis(block, 2)
        x.n_rows, x.n_columns = cnp.PyArray_DIM(block, 0), cnp.PyArray_DIM(block, 1)
        step = cnp.PyArray_STRIDE(block, 1)
        if step == cnp.PyArray_ITEMSIZE(block) and x.n_columns > 1:
            x.end = x.rows.data + max(0, (x.n_rows - 1) * x.rows.stride) + x.n_columns * step
            return block
    else:
        block = tuple(block)
        x.n_columns = len(block)
        x.n_rows = len(block[0]) if block else 0
    storage = new_array(cnp.NPY_UINT8, x.n_columns * sizeof(c.gda_run))
    cdef c.gda_run *columns = <c.gda_run *>cnp.PyArray_DATA(storage)
    for j in range(x.n_columns):
        if is_array:
            columns[j] = x.rows
            columns[j].data += j * step
        else:
            columns[j] = first_axis(block[j], 1)
            if len(block[j]) != x.n_rows:
                raise ValueError("the columns differ in length")
    x.columns = columns
    return block, storage


cdef extern from "numpy/arrayobject.h":
    cnp.npy_intp PyArray_CountNonzero(cnp.ndarray) except -1


def count_nonzero(cnp.ndarray mask not None):
    """NumPy's, without the dispatch that would be most of its time in a small fit."""
    return PyArray_CountNonzero(mask)
