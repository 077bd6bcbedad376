// A row with one contender has its label at once. The others wait in a list, until there are enough
// to share the weights of their classes; then those classes get exact scores, and all the rest
// none.
#include "score/screen.h"

#include <math.h>
#include <string.h>

#include "score/batch.h"
#include "score/bounds.h"

enum {
    MOST_CONTENDERS = 128, // in a row; with more, it is scored in full
    MOST_DOUBTS = 1 << 13,
    TASK_ROWS = 4096,
    LONE_PRODUCT = 10, // how many times as slow a product is that shares no weights with others
};

#define LONGEST_ROW 1e15f
// Exact scores that are summed in another order than a full row's may break a tie another way.
#define TIE 1e-11

// A class that contends for a row.
typedef struct {
    int32_t row, code;
    double score;
} doubt;

struct gda_screening {
    gda_bounds bounds;
    gda_selection task;
    int32_t *counts, *contenders; // of one vector of rows
    doubt *doubts;                // by row
    int32_t *order, *ends;        // the doubts by class
    int32_t *picks;
    int32_t *unsure;
    double *staged;
    ptrdiff_t n_doubts, n_unsure;
    double multiplications;
};

ptrdiff_t gda_screened_rows(const gda_score_job *job, int n_threads) {
    ptrdiff_t n_rows = job->x->n_rows, tile = job->screen->kernels->tile;
    ptrdiff_t rounds = gda_ceil_div(n_rows, n_threads * TASK_ROWS);
    if (n_threads > 1 && n_rows > n_threads * TASK_ROWS / 4) rounds = gda_max(rounds, 2);
    return gda_round_up(gda_ceil_div(n_rows, n_threads * rounds), tile);
}

gda_screening *gda_new_screening(gda_arena *arena, const gda_score_job *job, ptrdiff_t task_rows,
                                 int n_threads) {
    gda_screening *place = gda_take(arena, 1, sizeof *place);
    gda_screening own = {.bounds = gda_new_bounds(arena, job, task_rows, n_threads)};
    own.counts = gda_take(arena, GDA_ROW_PAD, sizeof(int32_t));
    own.contenders = gda_take(arena, GDA_ROW_PAD * MOST_CONTENDERS, sizeof(int32_t));
    own.doubts = gda_take(arena, MOST_DOUBTS, sizeof(doubt));
    own.order = gda_take(arena, MOST_DOUBTS, sizeof(int32_t));
    own.picks = gda_take(arena, MOST_DOUBTS, sizeof(int32_t));
    own.ends = gda_take(arena, job->float64->n_scores + 1, sizeof(int32_t));
    own.unsure = gda_take(arena, task_rows, sizeof(int32_t));
    own.staged =
        gda_take(arena, GDA_PAD * gda_round_up(job->x->n_columns, GDA_PAD), sizeof(double));
    if (place) *place = own;
    return place;
}

// The distinct rows of the doubts from this one on, up to `most` of them.
static gda_selection rows_in_doubt(const gda_screening *own, const doubt *each, ptrdiff_t most) {
    ptrdiff_t count = 0;
    for (; each < own->doubts + own->n_doubts; each++) {
        if (count && own->picks[count - 1] == each->row) continue;
        if (count == most) break;
        own->picks[count++] = each->row;
    }
    return (gda_selection){own->task.first, count, own->picks};
}

static void score_by_row(gda_screening *own) {
    const gda_score_job *job = own->bounds.job;
    const gda_plan *plan = job->float64;
    ptrdiff_t p = plan->n_features, stride = gda_round_up(p, GDA_PAD);
    for (doubt *each = own->doubts, *end = each + own->n_doubts; each < end;) {
        gda_selection rows = rows_in_doubt(own, each, GDA_PAD);
        job->screen->float64->stage(job->x, rows, plan->scale, plan->shift, own->staged, stride);
        for (ptrdiff_t r = 0; r < rows.count; r++)
            for (; each < end && each->row == rows.picks[r]; each++)
                each->score = ((const double *)plan->intercepts)[each->code] +
                              plan->kernels->dot(own->staged + r * stride,
                                                 job->screen->exact + each->code * stride, p);
    }
    own->multiplications += (double)(own->n_doubts * p * LONE_PRODUCT);
}

static void score_by_class(gda_screening *own, gda_batch *batch) {
    const gda_score_job *job = own->bounds.job;
    const gda_plan *plan = job->float64;
    int32_t *next = own->ends;
    memset(next, 0, (size_t)(plan->n_scores + 1) * sizeof *next);
    for (ptrdiff_t i = 0; i < own->n_doubts; i++) next[own->doubts[i].code + 1]++;
    for (ptrdiff_t k = 1; k < plan->n_scores; k++) next[k] += next[k - 1];
    for (int32_t i = 0; i < own->n_doubts; i++) {
        int32_t place = next[own->doubts[i].code]++;
        own->order[place] = i, own->picks[place] = own->doubts[i].row;
    }
    for (ptrdiff_t k = 0, start = 0; k < plan->n_scores; k++) {
        for (; start < own->ends[k]; start += batch->rows.count) {
            batch->rows = gda_slice((gda_selection){own->task.first, own->ends[k], own->picks},
                                    start, batch->stride);
            plan->kernels->pack_rows(job->x, plan->scale, plan->shift, batch);
            gda_score_class(plan, k, batch, batch->scores);
            for (ptrdiff_t r = 0; r < batch->rows.count; r++)
                own->doubts[own->order[start + r]].score = ((const double *)batch->scores)[r];
        }
    }
    own->multiplications += (double)(own->n_doubts * (gda_multiplications(plan) / plan->n_scores));
}

static void settle_doubts(gda_screening *own, gda_batch *batch) {
    const gda_score_job *job = own->bounds.job;
    const gda_plan *plan = job->float64;
    double *scores = batch->scores;
    batch->few = false, batch->ahead = (gda_lookahead){(uintptr_t)batch, 0};
    if (plan->form == GDA_LINEAR)
        score_by_row(own);
    else
        score_by_class(own, batch);
    for (const doubt *each = own->doubts, *end = each + own->n_doubts; each < end;) {
        batch->rows = rows_in_doubt(own, each, batch->stride);
        ptrdiff_t padded = gda_round_up(batch->rows.count, plan->kernels->lanes);
        for (ptrdiff_t k = 0; k < plan->n_scores; k++)
            for (ptrdiff_t r = 0; r < padded; r++) scores[k * batch->stride + r] = -INFINITY;
        for (ptrdiff_t r = batch->rows.count; r < padded; r++) scores[r] = 0;
        memset(batch->norms, 0, (size_t)padded * sizeof(double));
        for (ptrdiff_t r = 0; r < batch->rows.count; r++) {
            double best = -INFINITY, second = -INFINITY;
            for (; each < end && each->row == batch->rows.picks[r]; each++) {
                scores[each->code * batch->stride + r] = each->score;
                second = fmax(second, fmin(best, each->score)), best = fmax(best, each->score);
            }
            if (plan->form == GDA_LINEAR && best - second < TIE * (1 + fabs(best)))
                own->unsure[own->n_unsure++] = batch->rows.picks[r];
        }
        gda_write_outputs(job, plan, batch, &(gda_errors){0}, own->order);
    }
    own->n_doubts = 0;
}

// Of the chunk that has just been bounded, which starts at this row of the task.
static void list_doubts(gda_screening *own, ptrdiff_t first, gda_batch *batch) {
    const gda_bounds *bounds = &own->bounds;
    const gda_screen_kernels *kernels = bounds->job->screen->kernels;
    for (ptrdiff_t i = 0; i < bounds->count; i++) {
        ptrdiff_t lane = i % kernels->lanes;
        if (lane == 0)
            kernels->contenders(bounds->most + i, bounds->job->float64->n_scores, bounds->stride,
                                bounds->floors + i, MOST_CONTENDERS, own->counts, own->contenders);
        int32_t count = own->counts[lane], row = (int32_t)(first + i);
        if (count > MOST_CONTENDERS || !(bounds->rounded.norms[i] < LONGEST_ROW)) {
            own->unsure[own->n_unsure++] = row;
        } else if (count > 1 || bounds->reach > 0) {
            if (own->n_doubts + count > MOST_DOUBTS) settle_doubts(own, batch);
            for (const int32_t *code = own->contenders + lane * MOST_CONTENDERS; count--; code++)
                own->doubts[own->n_doubts++] = (doubt){row, *code, 0};
        }
    }
}

gda_selection gda_screen_rows(gda_screening *own, gda_selection rows, gda_batch *float64) {
    const gda_score_job *job = own->bounds.job;
    ptrdiff_t step = gda_ceil_div(rows.count, gda_ceil_div(rows.count, own->bounds.stride));
    step = gda_min(gda_round_up(step, job->screen->kernels->tile), own->bounds.stride);
    own->task = rows, own->n_unsure = 0;
    for (ptrdiff_t start = 0; start < rows.count; start += step) {
        gda_selection chunk = gda_slice(rows, start, step);
        gda_find_bounds(&own->bounds, chunk);
        for (int i = 0; i < job->n_outputs && own->bounds.reach == 0; i++)
            job->float64->kernels->write_labels(own->bounds.leaders, 0, chunk, job->outputs + i);
        list_doubts(own, start, float64);
        // Lone products share no weights, so they may as well find their rows in cache.
        if (job->float64->form == GDA_LINEAR) settle_doubts(own, float64);
    }
    settle_doubts(own, float64);
    own->multiplications += (double)(own->n_unsure * gda_multiplications(job->float64));
    return (gda_selection){rows.first, own->n_unsure, own->unsure};
}

void gda_add_screening_cost(const gda_screening *own, gda_screen_cost *cost) {
    cost->rounded += own->bounds.multiplications, cost->exact += own->multiplications;
}
