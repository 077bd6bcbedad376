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
static const float FLOAT_ONE = 1;
static const double DOUBLE_ONE = 1;

void gda_blas_install(gda_blas_api api) { blas = api; }

bool gda_blas_fits(ptrdiff_t dimension) { return dimension <= INT_MAX - GDA_LINE; }

static const void *one(ptrdiff_t size) {
    return size == sizeof(float) ? (const void *)&FLOAT_ONE : &DOUBLE_ONE;
}

void gda_blas_linear(ptrdiff_t size, const void *weights, const void *intercepts,
                     ptrdiff_t n_scores, ptrdiff_t depth, const gda_batch *batch) {
    int m = (int)batch->rows.count, n = (int)n_scores, k = (int)depth, stride = (int)batch->stride;
    for (ptrdiff_t j = 0; j < n_scores; j++) {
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

void gda_blas_add_products(gda_tile *tile, gda_block whole, double *scatter) {
    (void)whole;
    int n = (int)tile->n_columns, k = (int)tile->count, strip = (int)tile->strip;
    int stride = (int)gda_round_up(n, GDA_PAD);
    ((syrk *)blas.dsyrk)("U", "N", &n, &k, &DOUBLE_ONE, tile->data, &strip, &DOUBLE_ONE, scatter,
                         &stride);
}

bool gda_blas_inverse_cholesky(double *matrix, ptrdiff_t order) {
    int n = (int)order, info;
    ((potrf *)blas.dpotrf)("U", &n, matrix, &n, &info);
    if (!info) ((trtri *)blas.dtrtri)("U", "N", &n, matrix, &n, &info);
    return info == 0;
}
