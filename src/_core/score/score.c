// Rows are cut into tasks for the threads, and tasks into batches that stay in cache from packing
// to the outputs. No lane affects another, so the cuts never change a result.
#include "score/score.h"

#include <stdatomic.h>
#include <string.h>

#include "runtime/blas.h"
#include "runtime/pool.h"

enum {
    LIGHT_BATCH_BYTES = 20 << 10,  // with the weights, stays in the first-level cache
    HEAVY_BATCH_BYTES = 512 << 10, // stays in the second level while the weights stream past
    HEAVY_WEIGHT_BYTES = 256 << 10,
    COLUMN_RUN_BYTES = 2 << 10,
    LARGEST_TILE_BYTES = 8 << 20,
    BLAS_BATCH_BYTES = 4 << 20,
    TASK_CYCLES = 1 << 20,
    BATCHES_PER_TASK = 16, // at least, so that the few rows to redo share one pass over the weights
    TASKS_PER_THREAD = 4,  // at least, so that a late or slow thread costs little
};

// What one thread needs for one precision.
typedef struct {
    _Alignas(GDA_LINE) gda_batch batch;
    gda_pacer pacer;
    int32_t *unsure;
} workspace;

typedef struct {
    const gda_score_job *job;
    ptrdiff_t task_rows;
    workspace *float32, *float64; // by thread
    atomic_bool incomplete;
} schedule;

static ptrdiff_t multiplications(const gda_plan *plan) {
    ptrdiff_t p = plan->n_features, triangle = p * (p + 3) / 2;
    switch (plan->form) {
    case GDA_LINEAR: return plan->n_scores * p;
    case GDA_QUADRATIC: return plan->n_scores * triangle;
    case GDA_DIAGONAL: return plan->n_scores * 2 * p;
    case GDA_GIVEN: return p;
    default: return plan->n_scores * p + triangle;
    }
}

double gda_score_cycles(const gda_plan *plan) {
    double vectors = (double)(multiplications(plan) / 2 + 4 * (plan->n_features + plan->n_scores));
    return 2 + vectors / (double)plan->kernels->lanes;
}

// With so few linear scores, a packed copy of the rows costs more than it saves.
static bool are_few(const gda_score_kernels *kernels, ptrdiff_t n_scores) {
    return n_scores <= 3 * kernels->panel;
}

bool gda_suits_dots(const gda_score_kernels *kernels, ptrdiff_t n_features, ptrdiff_t n_scores) {
    return n_features >= (3 + n_scores / 2) * kernels->lanes && are_few(kernels, n_scores);
}

static bool streams_columns(const gda_matrix *x, const gda_plan *plan) {
    return x->columns && plan->form == GDA_LINEAR && !plan->blas &&
           are_few(plan->kernels, plan->n_scores);
}

// An odd number of tiles, so that a batch's strided features spread over the cache's sets.
static ptrdiff_t batch_rows(const gda_matrix *x, const gda_plan *plan, ptrdiff_t most) {
    const gda_score_kernels *kernels = plan->kernels;
    if (most < kernels->tile) return gda_round_up(most, kernels->lanes);
    if (streams_columns(x, plan))
        return gda_round_up(gda_min(most, COLUMN_RUN_BYTES / kernels->size), kernels->tile);
    bool heavy = multiplications(plan) * kernels->size > HEAVY_WEIGHT_BYTES;
    ptrdiff_t bytes = plan->blas ? BLAS_BATCH_BYTES : heavy ? HEAVY_BATCH_BYTES : LIGHT_BATCH_BYTES;
    ptrdiff_t tile_bytes =
        (plan->n_features + plan->n_scores + GDA_SUMMARY_SIZE) * kernels->size * kernels->tile;
    if (tile_bytes > LARGEST_TILE_BYTES) return kernels->lanes;
    if (x->columns) // short runs of many columns are slow to fetch
        bytes = gda_max(bytes, gda_min(HEAVY_BATCH_BYTES, plan->n_features * COLUMN_RUN_BYTES));
    return (gda_min(bytes / tile_bytes, gda_ceil_div(most, kernels->tile)) | 1) * kernels->tile;
}

// Whether the scores outlive an output: for the next one, or as the distances of typicality.
static bool keeps_scores(const gda_score_job *job) {
    return job->n_outputs > 1 || job->outputs->kind == GDA_TYPICALITY;
}

static ptrdiff_t work_size(const gda_output *output, const gda_plan *plan, ptrdiff_t rows) {
    ptrdiff_t lanes = plan->kernels->lanes;
    ptrdiff_t work = gda_max(2 * rows, 2 * (output->width + 1) * lanes);
    if (output->kind == GDA_TOP) work += 2 * (output->width * rows + plan->n_scores * lanes);
    return output->gains ? gda_max(work, plan->n_scores * rows) : work;
}

static gda_batch new_batch(gda_arena *arena, const gda_score_job *job, const gda_plan *plan,
                           ptrdiff_t rows) {
    size_t size = (size_t)plan->kernels->size;
    ptrdiff_t work = plan->blas ? plan->n_features * rows : 0;
    for (int i = 0; i < job->n_outputs; i++)
        work = gda_max(work, work_size(job->outputs + i, plan, rows));
    gda_batch batch = {.stride = rows};
    batch.features =
        gda_take(arena, streams_columns(job->x, plan) ? 0 : plan->n_features * rows, size);
    batch.norms = gda_take(arena, rows, size);
    batch.totals = batch.scores = gda_take(arena, plan->n_scores * rows, size);
    if (keeps_scores(job)) batch.totals = gda_take(arena, plan->n_scores * rows, size);
    if (plan->form == GDA_SHARED) batch.common = gda_take(arena, rows, size);
    batch.summary = gda_take(arena, GDA_SUMMARY_SIZE * rows, size);
    batch.work = gda_take(arena, work, size);
    if (job->n_outputs > 1)
        batch.doubts = gda_take(arena, rows / plan->kernels->lanes, sizeof(unsigned));
    return batch;
}

static workspace *new_workspaces(gda_arena *arena, const gda_score_job *job, const gda_plan *plan,
                                 ptrdiff_t task_rows, int n_threads) {
    workspace *all = gda_take(arena, n_threads, sizeof(workspace));
    for (int thread = 0; plan && thread < n_threads; thread++) {
        workspace own = {.batch = new_batch(arena, job, plan, batch_rows(job->x, plan, task_rows))};
        own.unsure = gda_take(arena, task_rows, sizeof(int32_t));
        if (all) all[thread] = own;
    }
    return all;
}

static void lay_out(gda_arena *arena, schedule *plan, int n_threads) {
    plan->float64 =
        new_workspaces(arena, plan->job, plan->job->float64, plan->task_rows, n_threads);
    plan->float32 =
        new_workspaces(arena, plan->job, plan->job->float32, plan->task_rows, n_threads);
}

static void score_distance(const gda_plan *plan, ptrdiff_t k, double offset, gda_batch *batch,
                           void *score) {
    const gda_score_kernels *kernels = plan->kernels;
    ptrdiff_t p = plan->n_features;
    const char *factor = (const char *)plan->whiteners + k * plan->whitener_size * kernels->size;
    const char *centre = (const char *)plan->centres + k * p * kernels->size;
    if (plan->form == GDA_DIAGONAL) {
        kernels->diagonal(factor, centre, offset, p, batch, score);
    } else if (plan->blas) {
        gda_blas_whiten(kernels->size, factor, p, batch);
        gda_batch whitened = *batch;
        whitened.features = batch->work;
        kernels->diagonal(NULL, centre, offset, p, &whitened, score);
    } else {
        kernels->quadratic(factor, centre, offset, p, batch, score);
    }
}

static void score_linear(const gda_plan *plan, gda_batch *batch) {
    if (plan->blas)
        gda_blas_linear(plan->kernels->size, plan->weights, plan->intercepts, plan->n_scores,
                        plan->n_features, batch);
    else
        plan->kernels->linear(plan->weights, plan->intercepts, plan->n_scores, plan->n_features,
                              batch);
}

static void compute_scores(const gda_matrix *x, const gda_plan *plan, gda_batch *batch) {
    const gda_score_kernels *kernels = plan->kernels;
    if (plan->dot_weights && !x->columns) {
        kernels->dots(x, plan->scale, plan->shift, plan->dot_weights, plan->intercepts,
                      plan->n_scores, batch);
        return;
    }
    if (streams_columns(x, plan)) {
        kernels->linear_columns(x, plan->scale, plan->shift, plan->weights, plan->intercepts,
                                plan->n_scores, batch);
        return;
    }
    kernels->pack_rows(x, plan->scale, plan->shift, batch);
    bool is_total = batch->scores == batch->totals;
    if (plan->form == GDA_LINEAR) {
        score_linear(plan, batch);
    } else if (plan->form == GDA_GIVEN) {
        gda_batch given = *batch;
        given.scores = batch->features, given.totals = batch->scores;
        kernels->add_offsets(is_total ? plan->offsets : NULL, plan->n_scores, false, &given);
    } else if (plan->form == GDA_SHARED) {
        score_linear(plan, batch);
        score_distance(plan, 0, 0, batch, batch->common);
    } else {
        for (ptrdiff_t k = 0; k < plan->n_scores; k++)
            score_distance(plan, k, is_total ? plan->offsets[k] : 0, batch,
                           (char *)batch->scores + k * batch->stride * kernels->size);
    }
}

// The others are the same whatever is added to all of a row's scores.
static bool is_absolute(gda_output_kind kind) {
    return kind == GDA_SCORES || kind == GDA_DISTANCES || kind == GDA_LOG_SUM;
}

// Lists in `unsure` the rows that any output is unsure of, and returns their number.
static ptrdiff_t write_outputs(const gda_score_job *job, const gda_plan *plan, gda_batch *batch,
                               int32_t *unsure) {
    const gda_score_kernels *kernels = plan->kernels;
    if (batch->doubts)
        memset(batch->doubts, 0, (size_t)(batch->stride / kernels->lanes) * sizeof(unsigned));
    ptrdiff_t n_unsure = 0;
    for (const gda_output *output = job->outputs; output < job->outputs + job->n_outputs;
         output++) {
        if (batch->common || batch->totals != batch->scores)
            kernels->add_offsets(plan->form == GDA_LINEAR ? NULL : plan->offsets, plan->n_scores,
                                 batch->common && is_absolute(output->kind), batch);
        n_unsure =
            kernels->finish(batch, plan->n_scores, plan->offsets, &plan->error, output, unsure);
    }
    return n_unsure;
}

static gda_selection slice(gda_selection rows, ptrdiff_t start, ptrdiff_t most) {
    ptrdiff_t count = gda_min(most, rows.count - start);
    if (rows.picks) return (gda_selection){rows.first, count, rows.picks + start};
    return (gda_selection){rows.first + start, count, NULL};
}

// Returns the rows that the plan's precision cannot vouch for, listed in `unsure`.
static gda_selection score_rows(const gda_score_job *job, const gda_plan *plan, gda_selection rows,
                                workspace *own) {
    gda_batch *batch = &own->batch;
    ptrdiff_t n_unsure = 0;
    batch->few = job->whole && 2 * job->x->n_rows < plan->kernels->panel;
    for (ptrdiff_t start = 0; start < rows.count; start += batch->stride) {
        batch->rows = slice(rows, start, batch->stride);
        gda_pace(&own->pacer, &batch->ahead, job->x, batch->rows);
        compute_scores(job->x, plan, batch);
        ptrdiff_t end = n_unsure + write_outputs(job, plan, batch, own->unsure + n_unsure);
        for (; n_unsure < end; n_unsure++)
            own->unsure[n_unsure] += (int32_t)(batch->rows.first - rows.first);
    }
    return (gda_selection){rows.first, n_unsure, own->unsure};
}

static void score_task(void *context, ptrdiff_t task, int thread) {
    schedule *plan = context;
    const gda_score_job *job = plan->job;
    if (!job->unscored && atomic_load(&plan->incomplete)) return;
    gda_selection all = {.count = job->x->n_rows};
    gda_selection rows = slice(all, task * plan->task_rows, plan->task_rows);
    if (job->float32) rows = score_rows(job, job->float32, rows, &plan->float32[thread]);
    rows = score_rows(job, job->float64, rows, &plan->float64[thread]);
    if (rows.count) atomic_store(&plan->incomplete, true);
    for (ptrdiff_t i = 0; job->unscored && i < rows.count; i++)
        job->unscored[gda_selected_row(rows, i)] = 1;
}

static ptrdiff_t task_rows(const gda_matrix *x, const gda_plan *plan, int n_threads) {
    ptrdiff_t n_rows = x->n_rows;
    ptrdiff_t tile = plan->kernels->tile, batch = batch_rows(x, plan, n_rows);
    if (n_rows <= batch && n_threads == 1) return n_rows;
    ptrdiff_t rows = gda_round_up(1 + (ptrdiff_t)(TASK_CYCLES / gda_score_cycles(plan)), batch);
    rows = gda_max(rows, BATCHES_PER_TASK * batch);
    if (n_threads == 1) return gda_min(rows, n_rows);
    ptrdiff_t share = gda_ceil_div(n_rows, n_threads);
    if (share < tile) return gda_round_up(share, plan->kernels->lanes);
    if (share <= batch) return gda_round_up(share, tile);
    return gda_min(rows, gda_round_up(gda_ceil_div(share, TASKS_PER_THREAD), tile));
}

gda_status gda_score(const gda_score_job *job) {
    const gda_plan *first = job->float32 ? job->float32 : job->float64;
    ptrdiff_t n_rows = job->x->n_rows;
    if (n_rows == 0) return GDA_OK;
    if (first->blas && !gda_blas_fits(gda_max(first->n_features, first->n_scores)))
        return GDA_TOO_LARGE;
    double cycles = gda_score_cycles(first) * (double)n_rows;
    int n_threads = first->blas ? 1 : gda_useful_threads(cycles, job->n_threads);
    schedule plan = {.job = job, .task_rows = task_rows(job->x, first, n_threads)};
    ptrdiff_t n_tasks = gda_ceil_div(n_rows, plan.task_rows);
    n_threads = (int)gda_min(n_threads, n_tasks);

    gda_arena arena = {0};
    lay_out(&arena, &plan, n_threads);
    if (gda_arena_open(&arena)) return GDA_NO_MEMORY;
    lay_out(&arena, &plan, n_threads);
    gda_parallel_for(n_tasks, n_threads, score_task, &plan);
    gda_arena_close(&arena);
    return atomic_load(&plan.incomplete) ? GDA_BAD_VALUE : GDA_OK;
}
