# What the core takes from its host: threads, BLAS and the choice of kernels.
cimport native as c
from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer

import os


cdef extern from "pythread.h" nogil:
    void *PyThread_allocate_lock()
    int PyThread_acquire_lock(void *, int)
    void PyThread_release_lock(void *)
    unsigned long PyThread_start_new_thread(void (*)(void *) noexcept nogil, void *)


cdef int pretended_cores = 0


def count_cores():
    """Those that this process may run on now, as the pool is also told."""
    found = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    c.gda_pool_set_cores(pretended_cores or found or 1, not pretended_cores)
    return found or 1


def pretend_cores(int n_cores):
    """Let so many threads work at once, to test them on a small machine; 0 ends it."""
    global pretended_cores
    pretended_cores = n_cores
    count_cores()


def _reset_pool():
    cdef c.gda_thread_api api
    api.new_lock = PyThread_allocate_lock
    api.acquire = PyThread_acquire_lock
    api.release = PyThread_release_lock
    api.start = PyThread_start_new_thread
    c.gda_pool_reset(api)
    count_cores()


_reset_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_pool)


def repays_threads(double cycles):
    """Whether so much work would be shared out."""
    return cycles >= 2 * c.GDA_CYCLES_PER_THREAD


cdef bint blas_loaded = False


cdef c.gda_routine routine(module, name) except NULL:
    capsule = module.__pyx_capi__[name]
    return <c.gda_routine>PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))


cdef int load_blas() except -1:
    global blas_loaded
    if not blas_loaded:
        from scipy.linalg import cython_blas, cython_lapack
        c.gda_blas_install(c.gda_blas_api(
            sgemm=routine(cython_blas, "sgemm"),
            dgemm=routine(cython_blas, "dgemm"),
            strmm=routine(cython_blas, "strmm"),
            dtrmm=routine(cython_blas, "dtrmm"),
            dsyrk=routine(cython_blas, "dsyrk"),
            dpotrf=routine(cython_lapack, "dpotrf"),
            dtrtri=routine(cython_lapack, "dtrtri"),
        ))
        blas_loaded = True
    return 0


cdef const c.gda_target *targets
cdef int n_targets = c.gda_supported_targets(&targets)
cdef const c.gda_target *target = &targets[n_targets - 1]
cdef object forced = None


def available_kernels():
    """The names that `select_kernel` takes on this processor."""
    return [targets[i].name.decode() for i in range(n_targets)] + ["blas"]


def select_kernel(name):
    """Force one kernel for later fits and plans; None leaves the choice to gda."""
    global target, forced
    names = available_kernels()
    if name is not None and name not in names:
        raise ValueError(
            f"GDA_KERNEL={name} is not a kernel that runs on this processor; "
            f"unset it or choose from {', '.join(names)}"
        )
    target = &targets[n_targets - 1 if name in (None, "blas") else names.index(name)]
    forced = name


def selected_kernel():
    """The vector kernels in use, and the name that was forced, if any."""
    return target.name.decode(), forced


cdef c.gda_status checked(c.gda_status status) except *:
    if status == c.GDA_NO_MEMORY:
        raise MemoryError("no memory is left for gda's working buffers")
    if status == c.GDA_TOO_LARGE:
        raise ValueError("the model is too large for BLAS, which counts in 32 bits")
    return status
