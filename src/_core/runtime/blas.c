// Fortran reads a row-major matrix as its transpose, so lower triangles are passed as "U".
#include "runtime/blas.h"

#include <limits.h>
#include <string.h>

typedef void gemm(const char *, const char *, int *, int *, int *, const void *, const void *,
                  int *, const void *, int *, const void *, void *, int *);
typedef void trmm(const char *, const char *, const char *, const char *, int *, int *,
                  const void *, const void *, int *, void *, int *);
typedef void syrk(const char *, const char *, int *, int *, const double *, const double *, int *,
                  const double *, double *, int *);
typedef void potrf(const char *, int *, double *, int *, int *);
typedef void trtri(const char *, const char *, int *, double *, int *, int *);

static gda_blas_api blas;
static const float NARROW_ONE = 1;
static const double WIDE_ONE = 1, MINUS_ONE = -1;

void gda_blas_install(gda_blas_api api) { blas = api; }

bool gda_blas_fits(ptrdiff_t dimension) { return dimension <= INT_MAX - GDA_LINE; }

static const void *one(ptrdiff_t size) {
    return size == sizeof(float) ? (const void *)&NARROW_ONE : &WIDE_ONE;
}

void gda_blas_linear(ptrdiff_t size, const void *weights, const void *intercepts, ptrdiff_t outputs,
                     ptrdiff_t depth, const gda_batch *batch) {
    int m = (int)batch->rows.count, n = (int)outputs, k = (int)depth, stride = (int)batch->stride;
    for (ptrdiff_t j = 0; j < outputs; j++) {
        for (ptrdiff_t i = j * stride; i < (j + 1) * stride; i++) {
            if (size == sizeof(float))
                ((float *)batch->scores)[i] = ((const float *)intercepts)[j];
            else
                ((double *)batch->scores)[i] = ((const double *)intercepts)[j];
        }
    }
    gemm *routine = (gemm *)(size == sizeof(float) ? blas.sgemm : blas.dgemm);
    routine("N", "N", &m, &n, &k, one(size), batch->features, &stride, weights, &k, one(size),
            batch->scores, &stride);
}

void gda_blas_whiten(ptrdiff_t size, const void *factor, ptrdiff_t depth, const gda_batch *batch) {
    int m = (int)batch->rows.count, n = (int)depth, stride = (int)batch->stride;
    memcpy(batch->work, batch->features, (size_t)(depth * stride * size));
    trmm *routine = (trmm *)(size == sizeof(float) ? blas.strmm : blas.dtrmm);
    routine("R", "U", "N", "N", &m, &n, one(size), factor, &n, batch->work, &stride);
}

void gda_blas_add_products(gda_tile *tile, double *scatter) {
    int n = (int)tile->n_columns, k = (int)tile->count, strip = (int)tile->strip;
    int stride = (int)gda_round_up(n, GDA_PAD);
    ((syrk *)blas.dsyrk)("U", "N", &n, &k, &WIDE_ONE, tile->data, &strip, &WIDE_ONE, scatter,
                         &stride);
}

// A wide matrix is taken a band of rows at a time, each a fraction of a second's work.
static int band_rows(ptrdiff_t order) {
    return (int)gda_clamp((ptrdiff_t)(3e10 / (double)order / (double)order), 64, order + 64);
}

bool gda_blas_invert_lower(double *matrix, ptrdiff_t order) {
    int n = (int)order, info;
    for (int first = 0, m; first < n; first += m) {
        if (first && blas.interrupted()) return false;
        m = (int)gda_min(band_rows(order), n - first);
        int rest = n - first - m;
        double *left = matrix + first * order, *corner = left + first;
        double *far_left = left + m * order, *below = rest ? far_left + first : corner;
        ((trmm *)blas.dtrsm)("L", "U", "N", "N", &m, &rest, &MINUS_ONE, corner, &n, below, &n);
        ((gemm *)blas.dgemm)("N", "N", &first, &rest, &m, &WIDE_ONE, left, &n, below, &n, &WIDE_ONE,
                             far_left, &n);
        ((trmm *)blas.dtrsm)("R", "U", "N", "N", &first, &m, &WIDE_ONE, corner, &n, left, &n);
        ((trtri *)blas.dtrtri)("U", "N", &m, corner, &n, &info);
        if (info) return false;
    }
    return true;
}

bool gda_blas_inverse_cholesky(double *matrix, ptrdiff_t order) {
    int n = (int)order, info;
    for (int first = 0, m;; first += m) {
        m = (int)gda_min(band_rows(order), n - first);
        int rest = n - first - m;
        double *corner = matrix + first * (order + 1);
        ((potrf *)blas.dpotrf)("U", &m, corner, &n, &info);
        if (info || !rest) return !info && gda_blas_invert_lower(matrix, order);
        double *below = corner + m * order;
        ((trmm *)blas.dtrsm)("L", "U", "T", "N", &m, &rest, &WIDE_ONE, corner, &n, below, &n);
        ((syrk *)blas.dsyrk)("U", "T", &rest, &m, &MINUS_ONE, below, &n, &WIDE_ONE, below + m, &n);
        if (blas.interrupted()) return false;
    }
}

bool gda_blas_small_cholesky(double *matrix, ptrdiff_t order, ptrdiff_t stride) {
    int n = (int)order, leading = (int)stride, info;
    ((potrf *)blas.dpotf2)("U", &n, matrix, &leading, &info);
    return info == 0;
}
