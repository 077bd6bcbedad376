#include "fit/window.h"

#include <string.h>

#include "runtime/pool.h"

// The sort counts. Interleaved counters keep neighbours of one class from waiting on each other.
enum { COUNTERS = 4 };
enum { SHARED_WINDOW_BYTES = 16 << 20, STAGE_ROWS = 256 };

ptrdiff_t gda_row_bytes(const gda_fit_job *job) {
    if (!job->x->columns) return job->x->n_columns * gda_type_size(job->x->rows.type);
    return gda_stride(&job->sums) * gda_type_size(job->arithmetic.sums->type);
}

ptrdiff_t gda_shared_rows(const gda_fit_job *job) {
    ptrdiff_t staged = gda_max(GDA_ROW_PAD, SHARED_WINDOW_BYTES / gda_row_bytes(job));
    return job->x->columns ? gda_min(staged, job->x->n_rows) : job->x->n_rows;
}

gda_window gda_new_window(gda_arena *arena, const gda_fit_job *job, ptrdiff_t most_rows) {
    ptrdiff_t staged_rows = job->x->columns ? gda_round_up(most_rows, GDA_ROW_PAD) : 0;
    gda_window rows = {.order = gda_take(arena, most_rows, sizeof(int32_t))};
    rows.ends = gda_take(arena, job->n_codes * COUNTERS, sizeof(int32_t));
    rows.staged = gda_take(arena, staged_rows, (size_t)gda_row_bytes(job));
    return rows;
}

void gda_place_window(const gda_fit_job *job, gda_window *rows, ptrdiff_t first, ptrdiff_t count) {
    rows->first = first;
    rows->x = *job->x;
    rows->x.n_rows = count;
    if (job->x->columns) {
        rows->x.columns = NULL;
        rows->x.rows = (gda_run){rows->staged, gda_row_bytes(job), job->arithmetic.sums->type};
        rows->x.end = rows->staged + count * rows->x.rows.stride;
    } else {
        rows->x.rows.data += first * rows->x.rows.stride;
    }
}

void gda_stage_window(const gda_fit_job *job, const gda_window *rows, ptrdiff_t start,
                      ptrdiff_t most) {
    const gda_sum_kernels *kernels = job->arithmetic.sums;
    gda_selection some = {rows->first + start, gda_min(most, rows->x.n_rows - start), NULL};
    kernels->stage(job->x, some, NULL, NULL, rows->staged + start * rows->x.rows.stride,
                   gda_stride(&job->sums));
}

void gda_sort_window(const gda_fit_job *job, gda_window *rows) {
    const int32_t *restrict codes = job->codes + rows->first;
    int32_t *restrict order = rows->order, *restrict next = rows->ends;
    int32_t count = (int32_t)rows->x.n_rows, whole = count / COUNTERS * COUNTERS, start = 0;
    memset(next, 0, (size_t)job->n_codes * COUNTERS * sizeof *next);
    for (int32_t i = 0; i < whole; i += COUNTERS)
        for (int c = 0; c < COUNTERS; c++) next[(ptrdiff_t)codes[i + c] * COUNTERS + c]++;
    for (int32_t i = whole; i < count; i++) next[(ptrdiff_t)codes[i] * COUNTERS]++;
    for (ptrdiff_t k = 0; k < job->n_codes * COUNTERS; k++) {
        int32_t size = next[k];
        next[k] = start;
        start += size;
    }
    for (int32_t i = 0; i < whole; i += COUNTERS)
        for (int c = 0; c < COUNTERS; c++)
            order[next[(ptrdiff_t)codes[i + c] * COUNTERS + c]++] = i + c;
    for (int32_t i = whole; i < count; i++) order[next[(ptrdiff_t)codes[i] * COUNTERS]++] = i;
    for (ptrdiff_t k = 0; k < job->n_codes; k++) rows->ends[k] = next[(k + 1) * COUNTERS - 1];
}

typedef struct {
    const gda_fit_job *job;
    const gda_window *rows;
} staging;

static void stage_some(void *context, ptrdiff_t task, int thread) {
    (void)thread;
    const staging *plan = context;
    gda_stage_window(plan->job, plan->rows, task * STAGE_ROWS, STAGE_ROWS);
}

void gda_fill_window(const gda_fit_job *job, gda_window *rows, ptrdiff_t first, ptrdiff_t most,
                     int n_threads) {
    gda_place_window(job, rows, first, gda_min(most, job->x->n_rows - first));
    if (job->x->columns)
        gda_parallel_for(gda_ceil_div(rows->x.n_rows, STAGE_ROWS), n_threads, stage_some,
                         &(staging){job, rows});
    gda_sort_window(job, rows);
}

bool gda_are_weights(const double *weights, ptrdiff_t count) {
    // In bits, so that it vectorises: a sign, or the exponent of an infinity or a NaN, is a fault.
    uint64_t faults = 0, bits;
    for (ptrdiff_t i = 0; i < count; i++) {
        double weight = weights[i] + 0.0; // -0 is fine
        memcpy(&bits, &weight, sizeof bits);
        faults |= bits | (bits + (UINT64_C(1) << 52));
    }
    return !(faults >> 63);
}

bool gda_pick_weights(const double *weights, const int32_t *picks, ptrdiff_t count,
                      double *picked) {
    for (ptrdiff_t i = 0; i < count; i++) picked[i] = weights[picks[i]];
    return gda_are_weights(picked, count);
}
