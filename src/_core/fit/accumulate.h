// The fitting driver: labelled rows in, sums by class out.
#ifndef GDA_ACCUMULATE_H
#define GDA_ACCUMULATE_H

#include "fit/sums.h"

typedef struct {
    gda_arithmetic arithmetic; // only float64 takes weights, gaps, variances or BLAS
    const gda_matrix *x;       // of fewer than 2^31 rows
    const int32_t *codes;      // by row, each below n_codes
    const ptrdiff_t *slots;    // by code: its class in `sums`; no two alike
    ptrdiff_t n_codes;
    const double *weights; // by row, or NULL
    const double *centres; // for integer products: by code, a row of whole numbers near its mean
    bool skip_incomplete;
    gda_sums sums;
    int n_threads;
} gda_fit_job;

// Add the rows to the sums, in an order that depends only on the job. After an error the sums
// are spoilt. A value beyond what the arithmetic can hold is a GDA_BAD_VALUE too.
gda_status gda_accumulate(const gda_fit_job *job, ptrdiff_t *n_skipped);

#endif
