// LAPACK's blocked routines wake BLAS's threads, which then spin against ours for longer than most
// matrices take. So only large ones go to LAPACK whole; the others go one to a thread.
#include "fit/factor.h"

#include <math.h>
#include <string.h>

#include "runtime/blas.h"
#include "runtime/pool.h"

typedef struct {
    const gda_factor_job *job;
    double *work;
    ptrdiff_t work_size; // for each thread
} schedule;

static void correlate(const double *covariance, const double *inverse_scale, ptrdiff_t order,
                      double *lower) {
    for (ptrdiff_t i = 0; i < order; i++) {
        double *row = lower + i * order;
        for (ptrdiff_t j = 0; j <= i; j++)
            row[j] = covariance[i * order + j] * inverse_scale[i] * inverse_scale[j];
        if (inverse_scale[i] == 0) row[i] = 1;
        memset(row + i + 1, 0, (size_t)(order - i - 1) * sizeof(double));
    }
}

static void whiten_one(void *context, ptrdiff_t k, int thread) {
    const schedule *plan = context;
    const gda_factor_job *job = plan->job;
    ptrdiff_t order = job->order, stride = gda_round_up(order, GDA_PAD);
    const double *scale = job->scales + k * order;
    double *whitener = job->whiteners + k * order * order;
    double *inverse_scale = plan->work + thread * plan->work_size,
           *inflation = inverse_scale + stride;
    // Powers of two round nothing, so the whitener's bits depend on the covariance alone.
    for (ptrdiff_t j = 0; j < order; j++)
        inverse_scale[j] = scale[j] > 0 ? ldexp(1, -ilogb(scale[j])) : 0;
    correlate(job->covariances + k * order * order, inverse_scale, order, whitener);
    job->log_determinants[k] = job->least_shares[k] = 0;
    if (!(job->blas ? gda_blas_inverse_cholesky(whitener, order)
                    : job->kernels->inverse_cholesky(whitener, order, inflation + stride)))
        return;

    double log_determinant = 0, least = 1;
    memset(inflation, 0, (size_t)order * sizeof(double));
    for (ptrdiff_t i = 0; i < order; i++) {
        double *row = whitener + i * order;
        for (ptrdiff_t j = 0; j <= i; j++) {
            inflation[j] += row[j] * row[j];
            row[j] *= inverse_scale[j];
        }
        if (scale[i] > 0) log_determinant -= 2 * log(row[i]);
    }
    for (ptrdiff_t j = 0; j < order; j++) {
        double rest = scale[j] > 0 ? scale[j] * inverse_scale[j] : 1;
        least = inflation[j] > 0 ? fmin(least, 1 / (inflation[j] * rest * rest)) : 0;
    }
    job->log_determinants[k] = log_determinant;
    job->least_shares[k] = least;
}

gda_status gda_whiten(const gda_factor_job *job) {
    if (!gda_blas_fits(job->order)) return GDA_TOO_LARGE;
    double order = (double)job->order, cycles = (double)job->count * order * order * order / 32;
    int n_threads = job->blas || job->order < 32 ? 1 : gda_useful_threads(cycles, job->n_threads);
    n_threads = (int)gda_clamp(job->count, 1, n_threads);
    ptrdiff_t padded = gda_round_up(job->order, job->kernels->strip);
    ptrdiff_t factoring = job->blas ? 0 : padded * (padded + 2 * job->kernels->strip);
    schedule plan = {job, NULL,
                     gda_round_up(factoring, GDA_PAD) + 2 * gda_round_up(job->order, GDA_PAD)};
    gda_arena arena = {0};
    gda_take(&arena, n_threads * plan.work_size, sizeof(double));
    if (gda_arena_open(&arena)) return GDA_NO_MEMORY;
    plan.work = gda_take(&arena, n_threads * plan.work_size, sizeof(double));
    gda_parallel_for(job->count, n_threads, whiten_one, &plan);
    gda_arena_close(&arena);
    return GDA_OK;
}
