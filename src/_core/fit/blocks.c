// Wide rows go in rounds, through one tile that all threads share. First each thread centres some
// of the columns into it, and then each adds its products to some blocks of the scatter. Nothing is
// copied or merged, and no result depends on the threads.
#include <math.h>

#include "fit/schedules.h"
#include "fit/window.h"
#include "runtime/pool.h"

enum {
    ROUND_DEPTH = 512, // rows of the tile
    PIECE_ROWS = 128,  // that are centred at once, and so stay in cache for both passes
    BLOCKS_PER_THREAD = 4,
    CHECKED_ROWS = 256,
};

// Rows of one class: their places in the window's order, and in the tile.
typedef struct {
    ptrdiff_t slot, start, count, first_step;
    double weight[2]; // of the class, with these rows
} piece;

typedef struct {
    _Alignas(GDA_LINE) double weights[2 * PIECE_ROWS];
    double peak;
} column_task;

typedef struct {
    const gda_fit_job *job;
    int n_threads;
    gda_window window;
    gda_tile tile;
    piece *pieces;
    ptrdiff_t *groups; // the first piece of each scatter matrix, and then their end
    column_task *tasks;
    const int32_t *coming; // the rows of the next round
    ptrdiff_t n_coming, n_pieces, n_groups, n_column_tasks, side, n_blocks;
} schedule;

static void centre_columns(void *context, ptrdiff_t task, int thread) {
    (void)thread;
    const schedule *plan = context;
    const gda_fit_job *job = plan->job;
    column_task *own = plan->tasks + task;
    ptrdiff_t p = job->x->n_columns, n_sides = gda_ceil_div(p, GDA_BLOCK_SIDE);
    ptrdiff_t first = n_sides * task / plan->n_column_tasks * GDA_BLOCK_SIDE;
    ptrdiff_t end = gda_min(p, n_sides * (task + 1) / plan->n_column_tasks * GDA_BLOCK_SIDE);
    gda_matrix x = plan->window.x;
    gda_tile tile = plan->tile;
    x.rows.data += first * gda_type_size(x.rows.type), x.n_columns = tile.n_columns = end - first;
    tile.data =
        (char *)tile.data + first * tile.capacity * gda_type_size(job->arithmetic.sums->type);
    if (job->arithmetic.scale)
        tile.scale = job->arithmetic.scale + first, tile.reach = job->arithmetic.reach + first;
    double weight[2];
    for (piece *each = plan->pieces; each < plan->pieces + plan->n_pieces; each++) {
        const int32_t *picks = plan->window.order + each->start;
        gda_class totals = gda_class_of(&job->sums, each->slot);
        if (each == plan->pieces || each[-1].slot != each->slot)
            weight[0] = totals.weight[0], weight[1] = totals.weight[1];
        if (job->weights)
            gda_pick_weights(job->weights + plan->window.first, picks, each->count, own->weights);
        tile.count = each->first_step;
        job->arithmetic.sums->absorb(
            &x, picks, job->weights ? own->weights : NULL, each->count,
            (gda_class){weight, totals.mean + first, totals.mean_low + first}, &tile);
        if (task == 0) each->weight[0] = weight[0], each->weight[1] = weight[1];
    }
    own->peak = tile.peak;
}

// The blocks are numbered along the rows of the triangle.
static void add_block(void *context, ptrdiff_t task, int thread) {
    (void)thread;
    const schedule *plan = context;
    const gda_sum_kernels *kernels = plan->job->arithmetic.sums;
    const ptrdiff_t *group = plan->groups + task / plan->n_blocks;
    const piece *first = plan->pieces + group[0], *end = plan->pieces + group[1];
    ptrdiff_t row = 0, column = task % plan->n_blocks, side = plan->side, p = plan->tile.n_columns;
    while (column > row) column -= ++row;
    gda_block block = {row * side, gda_min(p, (row + 1) * side), column * side,
                       gda_min(p, (column + 1) * side)};
    gda_tile tile = plan->tile;
    tile.data = (char *)tile.data + first->first_step * tile.strip * gda_type_size(kernels->type);
    tile.count = end->first_step - first->first_step;
    ptrdiff_t n_tasks = plan->n_groups * plan->n_blocks, n_coming = plan->n_coming;
    tile.coming = gda_coming_rows(&plan->window.x, plan->coming + n_coming * task / n_tasks,
                                  plan->coming + n_coming * (task + 1) / n_tasks);
    kernels->add_products(&tile, block, gda_scatter_of(&plan->job->sums, first->slot));
}

static void run_round(schedule *plan) {
    const gda_sums *sums = &plan->job->sums;
    piece *end = plan->pieces + plan->n_pieces;
    ptrdiff_t next = end[-1].start + end[-1].count;
    end->first_step = plan->tile.count;
    plan->coming = plan->window.order + next;
    plan->n_coming = gda_min(next - plan->pieces->start, plan->window.x.n_rows - next);
    gda_parallel_for(plan->n_column_tasks, plan->n_threads, centre_columns, plan);
    for (ptrdiff_t task = 0; task < plan->n_column_tasks; task++)
        plan->tile.peak = fmax(plan->tile.peak, plan->tasks[task].peak);
    plan->n_groups = 0;
    for (ptrdiff_t i = 0; i < plan->n_pieces; i++) {
        const piece *each = plan->pieces + i;
        double *weight = gda_class_of(sums, each->slot).weight;
        weight[0] = each->weight[0], weight[1] = each->weight[1];
        if (i == 0 || gda_scatter_of(sums, each->slot) != gda_scatter_of(sums, each[-1].slot))
            plan->groups[plan->n_groups++] = i;
    }
    plan->groups[plan->n_groups] = plan->n_pieces;
    gda_parallel_for(plan->n_groups * plan->n_blocks, plan->n_threads, add_block, plan);
    plan->n_pieces = plan->tile.count = 0, plan->tile.peak = 0;
}

static void add_run(schedule *plan, ptrdiff_t slot, ptrdiff_t start, ptrdiff_t end) {
    ptrdiff_t step_rows = plan->job->arithmetic.sums->step_rows;
    gda_tile *tile = &plan->tile;
    while (start < end) {
        ptrdiff_t room = gda_min(PIECE_ROWS, (tile->capacity - tile->count) * step_rows);
        piece next = {.slot = slot, start, gda_min(end - start, room), tile->count};
        plan->pieces[plan->n_pieces++] = next;
        start += next.count, tile->count += gda_ceil_div(next.count, step_rows);
        if (tile->count == tile->capacity) run_round(plan);
    }
}

static void mark_incomplete(void *context, ptrdiff_t task, int thread) {
    (void)thread;
    const schedule *plan = context;
    const gda_window *rows = &plan->window;
    for (ptrdiff_t i = task * CHECKED_ROWS; i < gda_min(rows->x.n_rows, (task + 1) * CHECKED_ROWS);
         i++)
        if (!plan->job->arithmetic.kernels->keep_complete(&rows->x, rows->order + i, 1))
            rows->order[i] = -1;
}

// Returns how many rows it skipped.
static ptrdiff_t add_window(schedule *plan) {
    const gda_fit_job *job = plan->job;
    const gda_window *rows = &plan->window;
    ptrdiff_t kept = 0, place = 0;
    if (job->skip_incomplete)
        gda_parallel_for(gda_ceil_div(rows->x.n_rows, CHECKED_ROWS), plan->n_threads,
                         mark_incomplete, plan);
    for (ptrdiff_t code = 0; code < job->n_codes; code++) {
        ptrdiff_t start = kept;
        for (; place < rows->ends[code]; place++)
            if (rows->order[place] >= 0) rows->order[kept++] = rows->order[place];
        add_run(plan, job->slots[code], start, kept);
    }
    if (plan->n_pieces) run_round(plan);
    return place - kept;
}

static void lay_out(gda_arena *arena, schedule *plan) {
    const gda_fit_job *job = plan->job;
    const gda_sum_kernels *kernels = job->arithmetic.sums;
    ptrdiff_t depth = gda_min(ROUND_DEPTH, job->x->n_rows);
    plan->window = gda_new_window(arena, job, gda_shared_rows(job));
    plan->tile = gda_new_tile(arena, kernels, job->x->n_columns, kernels->strip, depth);
    plan->pieces = gda_take(arena, depth + 1, sizeof(piece));
    plan->groups = gda_take(arena, depth + 1, sizeof(ptrdiff_t));
    plan->tasks = gda_take(arena, plan->n_column_tasks, sizeof(column_task));
}

static ptrdiff_t count_blocks(ptrdiff_t p, ptrdiff_t side) {
    return gda_ceil_div(p, side) * (gda_ceil_div(p, side) + 1) / 2;
}

gda_status gda_add_in_blocks(const gda_fit_job *job, int n_threads, ptrdiff_t *n_skipped) {
    if (job->weights && !gda_are_weights(job->weights, job->x->n_rows)) return GDA_BAD_WEIGHT;
    ptrdiff_t p = job->x->n_columns, window_rows = gda_shared_rows(job);
    schedule plan = {.job = job, .n_threads = n_threads, .side = 4 * GDA_BLOCK_SIDE};
    while (plan.side > GDA_BLOCK_SIDE && count_blocks(p, plan.side) < BLOCKS_PER_THREAD * n_threads)
        plan.side /= 2;
    plan.n_blocks = count_blocks(p, plan.side);
    plan.n_column_tasks = gda_min(n_threads, gda_ceil_div(p, GDA_BLOCK_SIDE));
    gda_arena arena = {0};
    lay_out(&arena, &plan);
    if (gda_arena_open(&arena)) return GDA_NO_MEMORY;
    lay_out(&arena, &plan);
    for (ptrdiff_t first = 0; first < job->x->n_rows; first += window_rows) {
        gda_fill_window(job, &plan.window, first, window_rows, n_threads);
        *n_skipped += add_window(&plan);
    }
    gda_arena_close(&arena);
    return GDA_OK;
}
