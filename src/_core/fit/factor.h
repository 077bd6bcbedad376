// Whitening factors of covariance matrices.
#ifndef GDA_FACTOR_H
#define GDA_FACTOR_H

#include "fit/sums.h"

// Arrays have a first axis of `count`. Each factorisation runs on covariance / (scale scale');
// a column of scale 0 is left out.
typedef struct {
    const gda_fit_kernels *kernels;
    bool blas;
    ptrdiff_t count, order;
    const double *covariances, *scales;
    double *whiteners; // the lower triangular W with W covariance W' = I; 0 in columns left out
    double *log_determinants;
    // The least share of a column's squared scale that the other columns leave unexplained, which
    // no pivot of a pivoted factorisation could fall below; 0 if there is no factor.
    double *least_shares;
    int n_threads;
} gda_factor_job;

gda_status gda_whiten(const gda_factor_job *job);

// The inflation of each matrix of the sums; infinite for one that is singular.
gda_status gda_probe(const gda_fit_kernels *kernels, const gda_sums *sums, int n_threads,
                     gda_inflation *inflations);

#endif
