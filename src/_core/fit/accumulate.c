#include "fit/accumulate.h"

#include <math.h>
#include <string.h>

#include "fit/schedules.h"
#include "runtime/blas.h"
#include "runtime/pool.h"

// Threads share no memory if each has a scatter matrix of its own, which is faster while all the
// copies are small, and the rows many enough to repay merging them.
enum { ALL_COPIES_BYTES = 8 << 20, NARROW = 192, ROWS_PER_COPY = 2048 };

// A centre so far from its mean that more cancels would cost the scatter its last digits.
enum { MOST_CANCELLED = 256 };

static gda_status add_rows(const gda_fit_job *job, ptrdiff_t *n_skipped) {
    const gda_sums *sums = &job->sums;
    double cycles = (double)(10 + gda_stride(sums) + gda_matrix_size(sums) / 32);
    int n_threads = gda_useful_threads(cycles * (double)job->x->n_rows, job->n_threads);
    if (job->arithmetic.blas) return gda_add_in_parts(job, 1, n_skipped);
    ptrdiff_t copies =
        gda_max(n_threads - 1, 1) * gda_matrix_size(sums) * (ptrdiff_t)sizeof(double);
    bool is_wide = sums->kind != GDA_VARIANCES && sums->n_features > NARROW &&
                   (copies > ALL_COPIES_BYTES || job->x->n_rows < (n_threads - 1) * ROWS_PER_COPY);
    return (is_wide ? gda_add_in_blocks : gda_add_in_parts)(job, n_threads, n_skipped);
}

// The means that the sums of integers give, and the scatter around those and not the centres.
static void recentre(const gda_fit_job *job, const gda_sums *raw, gda_product_queue *queue,
                     double *row) {
    queue->tile.sign = -1;
    for (const ptrdiff_t *k = job->slots; k < job->slots + job->n_codes; k++) {
        gda_class own = gda_class_of(raw, *k);
        double count = fmax(own.weight[0], 1), root = sqrt(count);
        for (ptrdiff_t j = 0; j < raw->n_features; j++)
            row[j] = own.mean_low[j] / root, own.mean_low[j] /= count;
        gda_queue_row(queue, gda_scatter_of(raw, *k), row);
    }
    gda_queue_flush(queue);
    queue->tile.sign = 1;
    for (const ptrdiff_t *k = job->slots; k < job->slots + job->n_codes; k++) {
        gda_class own = gda_class_of(raw, *k);
        const double *scatter = gda_scatter_of(raw, *k);
        for (ptrdiff_t j = 0; j < raw->n_features; j++) { // `row` adds up what was taken off
            double before = raw->kind == GDA_POOLED && k > job->slots ? row[j] : 0;
            row[j] = before + own.weight[0] * own.mean_low[j] * own.mean_low[j];
            if (row[j] > MOST_CANCELLED * scatter[j * (gda_stride(raw) + 1)]) own.mean_low[j] = NAN;
        }
        gda_queue_for(queue, gda_scatter_of(raw, *k));
        job->arithmetic.kernels->join(gda_class_of(&job->sums, *k), own, &queue->tile);
    }
    gda_queue_flush(queue);
}

// The products go straight into the scatter, and the sums into classes of their own.
static gda_status add_integers(const gda_fit_job *job, ptrdiff_t *n_skipped) {
    gda_fit_job raw = *job;
    ptrdiff_t p = job->sums.n_features, stride = gda_stride(&job->sums), K = job->sums.n_classes;
    gda_arena arena = {0};
    gda_product_queue queue;
    double *row;
    for (int pass = 0; pass < 2; pass++) {
        if (pass && gda_arena_open(&arena)) return GDA_NO_MEMORY;
        raw.sums.weights = gda_take(&arena, 2 * K, sizeof(double));
        raw.sums.means = gda_take(&arena, 2 * K * stride, sizeof(double));
        row = gda_take(&arena, p, sizeof(double));
        queue = gda_new_queue(&arena, gda_in_float64(job->arithmetic), &job->sums, job->n_codes);
    }
    for (ptrdiff_t code = 0; code < job->n_codes; code++)
        gda_start_class(job, gda_class_of(&raw.sums, job->slots[code]), code);
    gda_status status = add_rows(&raw, n_skipped);
    recentre(job, &raw.sums, &queue, row);
    gda_arena_close(&arena);
    return status;
}

void gda_start_class(const gda_fit_job *job, gda_class totals, ptrdiff_t code) {
    ptrdiff_t p = job->sums.n_features;
    totals.weight[0] = totals.weight[1] = 0;
    memset(totals.mean, 0, 2 * (size_t)gda_stride(&job->sums) * sizeof(double));
    if (job->centres) memcpy(totals.mean, job->centres + code * p, (size_t)p * sizeof(double));
}

gda_status gda_accumulate(const gda_fit_job *job, ptrdiff_t *n_skipped) {
    *n_skipped = 0;
    if (job->x->n_rows == 0) return GDA_OK;
    if (job->arithmetic.blas && !gda_blas_fits(job->x->n_columns)) return GDA_TOO_LARGE;
    gda_status status = (job->centres ? add_integers : add_rows)(job, n_skipped);
    // No row was checked on its way in: whatever is not finite has spread to its class's sums.
    for (ptrdiff_t k = 0; status == GDA_OK && k < job->sums.n_classes; k++)
        if (!gda_class_is_finite(&job->sums, k)) status = GDA_BAD_VALUE;
    return status;
}
