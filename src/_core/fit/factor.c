// LAPACK's blocked routines wake BLAS's threads, which then spin against ours for longer than most
// matrices take. So only large ones go to LAPACK whole; the others go one to a thread.
#include "fit/factor.h"

#include <math.h>
#include <string.h>

#include "runtime/blas.h"
#include "runtime/pool.h"

enum { ALL_WORK_BYTES = 64 << 20 };

typedef struct {
    const void *job;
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

static ptrdiff_t factoring_size(const gda_fit_kernels *kernels, ptrdiff_t order) {
    ptrdiff_t padded = gda_round_up(order, kernels->strip);
    return gda_round_up(padded * (padded + 2 * kernels->strip), GDA_PAD);
}

// One matrix to a thread, on as many as the work is worth and its memory allows.
static gda_status for_each_matrix(schedule *plan, ptrdiff_t count, ptrdiff_t order, int n_threads,
                                  gda_task run) {
    double cycles = (double)count * (double)order * (double)order * (double)order / 32;
    ptrdiff_t most = 2 + ALL_WORK_BYTES / (plan->work_size * (ptrdiff_t)sizeof(double));
    n_threads = order < 32 ? 1 : gda_useful_threads(cycles, n_threads);
    n_threads = (int)gda_clamp(gda_min(count, most), 1, n_threads);
    gda_arena arena = {0};
    gda_take(&arena, n_threads * plan->work_size, sizeof(double));
    if (gda_arena_open(&arena)) return GDA_NO_MEMORY;
    plan->work = gda_take(&arena, n_threads * plan->work_size, sizeof(double));
    gda_parallel_for(count, n_threads, run, plan);
    gda_arena_close(&arena);
    return GDA_OK;
}

gda_status gda_whiten(const gda_factor_job *job) {
    if (!gda_blas_fits(job->order)) return GDA_TOO_LARGE;
    ptrdiff_t factoring = job->blas ? 0 : factoring_size(job->kernels, job->order);
    schedule plan = {job, NULL, factoring + 2 * gda_round_up(job->order, GDA_PAD)};
    return for_each_matrix(&plan, job->count, job->order, job->blas ? 1 : job->n_threads,
                           whiten_one);
}

typedef struct {
    const gda_fit_kernels *kernels;
    const gda_sums *sums;
    gda_inflation *inflations;
} probing;

static void probe_one(void *context, ptrdiff_t k, int thread) {
    const schedule *plan = context;
    const probing *job = plan->job;
    if (!job->kernels->probe(gda_scatter_of(job->sums, k), job->sums->n_features,
                             plan->work + thread * plan->work_size, job->inflations + k))
        job->inflations[k] = (gda_inflation){INFINITY, INFINITY, INFINITY};
}

gda_status gda_probe(const gda_fit_kernels *kernels, const gda_sums *sums, int n_threads,
                     gda_inflation *inflations) {
    schedule plan = {&(probing){kernels, sums, inflations}, NULL,
                     factoring_size(kernels, sums->n_features)};
    return for_each_matrix(&plan, gda_matrix_count(sums), sums->n_features, n_threads, probe_one);
}
