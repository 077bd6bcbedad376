// The one wrapper around BLAS and LAPACK. Matrices are row-major. The library counts in 32-bit
// integers: callers check their sizes with gda_blas_fits, and call from their own thread only.
#ifndef GDA_BLAS_H
#define GDA_BLAS_H

#include "kernels/kernels.h"

typedef void (*gda_routine)(void);

typedef struct {
    gda_routine sgemm, dgemm, strmm, dtrmm, dsyrk, dpotrf, dtrtri;
} gda_blas_api;

void gda_blas_install(gda_blas_api api);
bool gda_blas_fits(ptrdiff_t dimension);

// The counterparts of the kernels' products, for weights that are plain matrices.
// `size` is the bytes in a number.
void gda_blas_linear(ptrdiff_t size, const void *weights, const void *intercepts,
                     ptrdiff_t n_scores, ptrdiff_t depth, const gda_batch *batch);
// work = factor features, for a lower triangular factor
void gda_blas_whiten(ptrdiff_t size, const void *factor, ptrdiff_t depth, const gda_batch *batch);
// For a tile that is all one strip.
gda_product gda_blas_add_products;
bool gda_blas_inverse_cholesky(double *matrix, ptrdiff_t order);

#endif
