// Rows are cut into tasks for the threads, and tasks into batches that stay in cache from packing
// to the outputs. No lane affects another, so the cuts never change a result.
#include "score/score.h"

#include <stdatomic.h>

#include "runtime/blas.h"
#include "runtime/pool.h"
#include "score/batch.h"
#include "score/screen.h"

enum {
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
    gda_screening **screenings;   // the same
    atomic_bool incomplete;
} schedule;

static workspace *new_workspaces(gda_arena *arena, const gda_score_job *job, const gda_plan *plan,
                                 ptrdiff_t task_rows, int n_threads) {
    workspace *all = gda_take(arena, n_threads, sizeof(workspace));
    for (int thread = 0; plan && thread < n_threads; thread++) {
        workspace own = {
            .batch = gda_new_batch(arena, job, plan, gda_batch_rows(job->x, plan, task_rows))};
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
    plan->screenings = gda_take(arena, n_threads, sizeof *plan->screenings);
    for (int thread = 0; plan->job->screen && thread < n_threads; thread++) {
        gda_screening *own = gda_new_screening(arena, plan->job, plan->task_rows, n_threads);
        if (plan->screenings) plan->screenings[thread] = own;
    }
}

// Returns the rows that the plan's precision cannot vouch for, listed in `unsure`.
static gda_selection score_rows(const gda_score_job *job, const gda_plan *plan, gda_selection rows,
                                workspace *own) {
    gda_batch *batch = &own->batch;
    ptrdiff_t n_unsure = 0;
    batch->few = job->whole && 2 * job->x->n_rows < plan->kernels->panel;
    gda_errors errors =
        plan == job->float32 ? gda_errors_of(job->x, plan, batch->few) : (gda_errors){0};
    for (ptrdiff_t start = 0; start < rows.count; start += batch->stride) {
        batch->rows = gda_slice(rows, start, batch->stride);
        gda_pace(&own->pacer, &batch->ahead, job->x, batch->rows);
        gda_compute_scores(job->x, plan, batch);
        ptrdiff_t end =
            n_unsure + gda_write_outputs(job, plan, batch, &errors, own->unsure + n_unsure);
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
    gda_selection rows = gda_slice(all, task * plan->task_rows, plan->task_rows);
    if (job->screen)
        rows = gda_screen_rows(plan->screenings[thread], rows, &plan->float64[thread].batch);
    else if (job->float32)
        rows = score_rows(job, job->float32, rows, &plan->float32[thread]);
    rows = score_rows(job, job->float64, rows, &plan->float64[thread]);
    if (rows.count) atomic_store(&plan->incomplete, true);
    for (ptrdiff_t i = 0; job->unscored && i < rows.count; i++)
        job->unscored[gda_selected_row(rows, i)] = 1;
}

static ptrdiff_t task_rows(const gda_matrix *x, const gda_plan *plan, int n_threads) {
    ptrdiff_t n_rows = x->n_rows;
    ptrdiff_t tile = plan->kernels->tile, batch = gda_batch_rows(x, plan, n_rows);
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
    if (job->screen) plan.task_rows = gda_screened_rows(job, n_threads);
    ptrdiff_t n_tasks = gda_ceil_div(n_rows, plan.task_rows);
    n_threads = (int)gda_min(n_threads, n_tasks);

    gda_arena arena = {0};
    lay_out(&arena, &plan, n_threads);
    if (gda_arena_open(&arena)) return GDA_NO_MEMORY;
    lay_out(&arena, &plan, n_threads);
    gda_parallel_for(n_tasks, n_threads, score_task, &plan);
    for (int thread = 0; job->screen && thread < n_threads; thread++)
        gda_add_screening_cost(plan.screenings[thread], job->cost);
    gda_arena_close(&arena);
    return atomic_load(&plan.incomplete) ? GDA_BAD_VALUE : GDA_OK;
}
