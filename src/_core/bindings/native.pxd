# The C core, as the bindings see it. The headers say what each name means.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, uint8_t


cdef extern from "kernels/kernels.h" nogil:
    enum:
        GDA_LINE
        GDA_PAD
        GDA_ROW_PAD
        GDA_MOST_LEADERS

    ctypedef enum gda_status:
        GDA_OK
        GDA_BAD_VALUE
        GDA_BAD_WEIGHT
        GDA_NO_MEMORY
        GDA_TOO_LARGE

    ctypedef enum gda_type:
        GDA_F64
        GDA_I64
        GDA_U64
        GDA_F32
        GDA_I32
        GDA_U32
        GDA_F16
        GDA_I16
        GDA_U16
        GDA_I8
        GDA_U8

    ctypedef enum gda_output_kind:
        GDA_SCORES
        GDA_DISTANCES
        GDA_DIFFERENCE
        GDA_LABEL
        GDA_PROBA
        GDA_LOG_PROBA
        GDA_LOG_SUM
        GDA_TOP
        GDA_TYPICALITY

    ctypedef struct gda_run:
        const char *data
        ptrdiff_t stride
        gda_type type

    ctypedef struct gda_matrix:
        ptrdiff_t n_rows, n_columns
        const gda_run *columns
        gda_run rows
        const char *end

    ctypedef struct gda_error_bound:
        double base, per_norm, root_base, root_per_norm, per_gap, ceiling

    ctypedef struct gda_anchors:
        const double *weights
        const double *means
        const double *offsets
        ptrdiff_t n_classes, n_features, stride
        double base, per_norm

    ctypedef struct gda_rounded_term:
        pass

    ctypedef struct gda_class_error:
        pass

    ctypedef struct gda_screen_kernels:
        ptrdiff_t panel

    ctypedef struct gda_tail:
        pass

    ctypedef void gda_tails(double *, const int32_t *, ptrdiff_t, const gda_tail *,
                            bint) noexcept nogil

    ctypedef struct gda_output:
        gda_output_kind kind
        ptrdiff_t width, spacing
        char *values
        gda_type value_type
        char *labels
        const char *label_table
        ptrdiff_t label_size
        bint labels_are_positions
        const void *gains
        gda_tails *tails
        const gda_tail *tail_table
        bint as_logs

    ctypedef struct gda_score_kernels:
        ptrdiff_t size, lanes
        gda_tails *f_tails
        ptrdiff_t (*pack_weights)(const double *, ptrdiff_t, ptrdiff_t, bint, const double *,
                                  void *) noexcept nogil

    ctypedef struct gda_sum_kernels:
        pass

    ctypedef struct gda_inflation:
        pass

    ctypedef void gda_tile_squares(const void *, ptrdiff_t, ptrdiff_t, double *) noexcept nogil

    ctypedef struct gda_fit_kernels:
        const gda_sum_kernels *sums
        gda_tile_squares *add_tile_squares

    ptrdiff_t gda_round_up(ptrdiff_t, ptrdiff_t)


cdef extern from "runtime/cpu.h" nogil:
    ctypedef struct gda_target:
        const char *name
        const gda_score_kernels *float32
        const gda_score_kernels *float64
        const gda_fit_kernels *fit
        const gda_sum_kernels *float32_sums
        const gda_sum_kernels *integer_sums
        const gda_screen_kernels *screen

    int gda_supported_targets(const gda_target **)


cdef extern from "runtime/pool.h" nogil:
    enum:
        GDA_CYCLES_PER_THREAD

    ctypedef struct gda_thread_api:
        void *(*new_lock)() noexcept nogil
        int (*acquire)(void *, int) noexcept nogil
        void (*release)(void *) noexcept nogil
        unsigned long (*start)(void (*)(void *) noexcept nogil, void *) noexcept nogil

    void gda_pool_reset(gda_thread_api)
    void gda_pool_set_cores(int, bint)


cdef extern from "runtime/blas.h" nogil:
    ctypedef void (*gda_routine)() noexcept nogil

    ctypedef struct gda_blas_api:
        gda_routine sgemm, dgemm, strmm, dtrmm, dsyrk, dpotrf, dtrtri

    void gda_blas_install(gda_blas_api)


cdef extern from "fit/labels.h" nogil:
    ctypedef struct gda_labels:
        const char *data
        ptrdiff_t count, stride, size

    gda_status gda_encode(gda_labels, int, int32_t *, int32_t **, ptrdiff_t *)


cdef extern from "fit/accumulate.h" nogil:
    ctypedef enum gda_scatter_kind:
        GDA_PER_CLASS
        GDA_POOLED
        GDA_VARIANCES

    ctypedef struct gda_sums:
        gda_scatter_kind kind
        ptrdiff_t n_features, n_classes
        double *weights
        double *means
        double *scatter

    ctypedef struct gda_arithmetic:
        const gda_fit_kernels *kernels
        const gda_sum_kernels *sums
        bint blas
        const float *scale
        const float *reach

    ctypedef struct gda_fit_job:
        gda_arithmetic arithmetic
        const gda_matrix *x
        const int32_t *codes
        const ptrdiff_t *slots
        ptrdiff_t n_codes
        const double *weights
        const double *centres
        bint skip_incomplete
        gda_sums sums
        int n_threads

    ctypedef struct gda_scatter_rows:
        const double *values
        const ptrdiff_t *owners
        ptrdiff_t count

    ptrdiff_t gda_matrix_size(const gda_sums *)
    double *gda_scatter_of(const gda_sums *, ptrdiff_t)
    gda_status gda_accumulate(const gda_fit_job *, ptrdiff_t *)
    gda_status gda_merge(const gda_fit_kernels *, bint, const gda_sums *, const gda_sums *,
                         const ptrdiff_t *, gda_scatter_rows)
    void gda_export_scatter(const gda_sums *, ptrdiff_t, double, double *)


cdef extern from "fit/factor.h" nogil:
    ctypedef struct gda_factor_job:
        const gda_fit_kernels *kernels
        bint blas
        ptrdiff_t count, order
        const double *covariances
        const double *scales
        double *whiteners
        double *log_determinants
        double *least_shares
        int n_threads

    gda_status gda_whiten(const gda_factor_job *)
    gda_status gda_probe(const gda_fit_kernels *, const gda_sums *, int, gda_inflation *)


cdef extern from "fit/many.h" nogil:
    enum:
        GDA_MOST_ROW_SETS

    ctypedef struct gda_stack:
        double *data
        ptrdiff_t count, model, row, column

    ctypedef enum gda_many_kind:
        GDA_MATRICES
        GDA_SQUARED_NORM
        GDA_SOLVE
        GDA_SOLVE_AND_JUDGE
        GDA_SPECTRUM
        GDA_PRODUCTS

    ctypedef struct gda_many_job:
        gda_many_kind kind
        ptrdiff_t n_models, order
        int n_row_sets
        gda_stack base, weights, diagonal, units, vectors, results, values
        gda_stack rows[2]
        const double *common

    ctypedef struct gda_label_job:
        const gda_score_kernels *kernels
        const gda_matrix *x
        const double *shift
        const int32_t *codes
        ptrdiff_t n_labellings, n_classes
        double *sums
        double *squares
        gda_tile_squares *add_squares
        int n_threads

    ctypedef struct gda_centring_job:
        ptrdiff_t n_models, order
        gda_stack values, centres, units, results, squares
        const ptrdiff_t *picks
        const ptrdiff_t *codes

    void gda_centre_many(const gda_centring_job *, int)
    gda_status gda_fit_many(const gda_fit_kernels *, const gda_many_job *, int)
    gda_status gda_sum_by_label(const gda_label_job *)


cdef extern from "score/score.h" nogil:
    ctypedef enum gda_form:
        GDA_LINEAR
        GDA_QUADRATIC
        GDA_DIAGONAL
        GDA_SHARED
        GDA_GIVEN

    enum:
        GDA_STAGES

    ctypedef struct gda_sizes:
        double weights, intercept, factor, centre, offset, ceiling, coherence

    ctypedef struct gda_screen:
        const gda_screen_kernels *kernels
        const gda_sum_kernels *float64
        const float *scale
        const float *shift
        const float *weights
        const gda_rounded_term *terms
        const gda_class_error *errors
        const double *exact
        const float *heights
        ptrdiff_t class_size
        ptrdiff_t ends[5]

    ctypedef struct gda_screen_cost:
        double rounded, exact

    ctypedef struct gda_plan:
        const gda_score_kernels *kernels
        bint blas
        gda_form form
        ptrdiff_t n_features, n_scores
        const void *scale
        const void *shift
        const void *weights
        const void *intercepts
        const void *whiteners
        const void *centres
        const void *dot_weights
        bint fixes_first
        const gda_plan *projection
        gda_anchors anchors
        gda_sizes sizes
        const float *shares
        ptrdiff_t whitener_size
        const double *offsets
        gda_error_bound error

    ctypedef struct gda_score_job:
        const gda_matrix *x
        const gda_plan *float64
        const gda_plan *float32
        const gda_screen *screen
        bint prunes
        gda_screen_cost *cost
        const gda_output *outputs
        int n_outputs
        uint8_t *unscored
        bint whole
        int n_threads

    gda_status gda_score(const gda_score_job *)
    bint gda_suits_dots(const gda_score_kernels *, ptrdiff_t, ptrdiff_t)
    ptrdiff_t gda_multiplications(const gda_plan *)
    double gda_score_cycles(const gda_plan *)
