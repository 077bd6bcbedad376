#include "fit/window.h"

#include <string.h>

// The sort counts. Interleaved counters keep neighbours of one class from waiting on each other.
enum { COUNTERS = 4 };

gda_window gda_new_window(gda_arena *arena, const gda_fit_job *job, ptrdiff_t most_rows) {
    ptrdiff_t staged_rows = job->x->columns ? gda_round_up(most_rows, GDA_PAD) : 0;
    gda_window rows = {.order = gda_take(arena, most_rows, sizeof(int32_t))};
    rows.ends = gda_take(arena, job->n_codes * COUNTERS, sizeof(int32_t));
    rows.staged = gda_take(arena, staged_rows * gda_stride(&job->sums), sizeof(double));
    return rows;
}

void gda_place_window(const gda_fit_job *job, gda_window *rows, ptrdiff_t first, ptrdiff_t count) {
    rows->first = first;
    rows->x = *job->x;
    rows->x.n_rows = count;
    if (job->x->columns) {
        ptrdiff_t stride = gda_stride(&job->sums);
        rows->x.columns = NULL;
        rows->x.rows = (gda_run){(char *)rows->staged, stride * (ptrdiff_t)sizeof(double), GDA_F64};
        rows->x.end = (char *)(rows->staged + count * stride);
    } else {
        rows->x.rows.data += first * rows->x.rows.stride;
    }
}

void gda_stage_window(const gda_fit_job *job, const gda_window *rows, ptrdiff_t start,
                      ptrdiff_t most) {
    gda_selection some = {rows->first + start, gda_min(most, rows->x.n_rows - start), NULL};
    ptrdiff_t stride = gda_stride(&job->sums);
    job->kernels->stage(job->x, some, rows->staged + start * stride, stride);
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
