#include "fit/many.h"

#include <string.h>

#include "runtime/pool.h"

typedef struct {
    const gda_fit_kernels *kernels;
    const gda_many_job *job;
    double *work;
    ptrdiff_t work_size; // for each thread
} many_schedule;

static void fit_some(void *context, ptrdiff_t task, int thread) {
    const many_schedule *plan = context;
    plan->kernels->fit_many(plan->job, task * plan->kernels->many(plan->job),
                            plan->work + thread * plan->work_size);
}

gda_status gda_fit_many(const gda_fit_kernels *kernels, const gda_many_job *job, int n_threads) {
    double order = (double)job->order, depth = order / 3;
    for (int set = 0; set < job->n_row_sets; set++) depth += (double)job->rows[set].count;
    double cycles = (double)job->n_models * order * order * (depth + 16) / 16;
    if (job->kind == GDA_PRODUCTS)
        cycles = (double)job->n_models * order * (double)(job->rows->count * job->vectors.count);
    ptrdiff_t n_tasks = gda_ceil_div(job->n_models, kernels->many(job));
    n_threads = (int)gda_clamp(n_tasks, 1, gda_useful_threads(cycles, n_threads));
    many_schedule plan = {kernels, job, NULL, gda_round_up(kernels->many_work_size(job), GDA_PAD)};
    gda_arena arena = {0};
    gda_take(&arena, n_threads * plan.work_size, sizeof(double));
    if (gda_arena_open(&arena)) return GDA_NO_MEMORY;
    plan.work = gda_take(&arena, n_threads * plan.work_size, sizeof(double));
    gda_parallel_for(n_tasks, n_threads, fit_some, &plan);
    gda_arena_close(&arena);
    return GDA_OK;
}

// A task takes so many numbers of each row: enough to stream, and few enough to stay in cache.
enum { CENTRED_NUMBERS = 512 };

static ptrdiff_t centred_columns(const gda_centring_job *job) {
    return gda_ceil_div(CENTRED_NUMBERS, job->n_models);
}

static inline void centre_run(const double *restrict values, ptrdiff_t step,
                              const double *restrict centres, const double *restrict units,
                              double *restrict results, double *restrict squares, ptrdiff_t count) {
    for (ptrdiff_t s = 0; s < count; s++) {
        double gap = results[s] = (values[s * step] - centres[s]) * units[s];
        squares[s] += gap * gap;
    }
}

static void centre_some(void *context, ptrdiff_t task, int thread) {
    (void)thread;
    const gda_centring_job *job = context;
    gda_stack x = job->values;
    ptrdiff_t S = job->n_models, first = task * centred_columns(job);
    ptrdiff_t end = gda_min(first + centred_columns(job), job->order);
    // Where the columns follow each other evenly, they are one run.
    ptrdiff_t step = S == 1 ? x.column : x.model, width = x.column == S * step ? end - first : 1;
    memset(job->squares.data + first * S, 0, (size_t)((end - first) * S) * sizeof(double));
    for (ptrdiff_t i = 0, last = job->results.count - 1; i <= last; i++) {
        for (ptrdiff_t j = first; j < end; j += width) {
            const double *from = x.data + job->picks[i] * x.row + j * x.column;
            const double *centres = job->centres.data + job->codes[i] * job->centres.row + j * S;
            double *to = job->results.data + i * job->results.row + j * S;
            double *units = job->units.data + j * S, *squares = job->squares.data + j * S;
            if (step != 1) {
                centre_run(from, step, centres, units, to, squares, width * S);
                continue;
            }
            // Runs are too short for the processor to see them coming.
            const double *later = from + (job->picks[gda_min(i + 2, last)] - job->picks[i]) * x.row;
            for (ptrdiff_t s = 0; s < width * S; s += GDA_LINE / sizeof(double))
                __builtin_prefetch(later + s);
            centre_run(from, 1, centres, units, to, squares, width * S);
        }
    }
}

void gda_centre_many(const gda_centring_job *job, int n_threads) {
    double cycles = 2.0 * (double)job->n_models * (double)(job->order * job->results.count);
    gda_parallel_for(gda_ceil_div(job->order, centred_columns(job)),
                     gda_useful_threads(cycles, n_threads), centre_some, (void *)job);
}

// Windows of rows are sorted by class once for each labelling. Then a narrow tile of each is
// copied, and stays in the second-level cache while every labelling picks its rows from there.
// Several windows go together, so that the sums of a tile's columns stay near too.
enum { TILE_BYTES = 512 << 10, MOST_WINDOW_ROWS = 1 << 13, WINDOWS = 8 };

typedef struct {
    const gda_label_job *job;
    ptrdiff_t first, rows, n_windows;          // `rows` in each, but for the last
    ptrdiff_t tile_width, tile_bytes, n_parts; // parts of the labellings, if tiles are few
    uint16_t *picks;                           // [window][labelling][row]
    int32_t *ends;                             // [window][labelling][class]
    char *tiles;                               // by thread
} label_schedule;

static gda_selection window_of(const label_schedule *plan, ptrdiff_t window) {
    ptrdiff_t first = plan->first + window * plan->rows;
    return (gda_selection){first, gda_min(plan->rows, plan->job->x->n_rows - first), NULL};
}

static void sort_window(void *context, ptrdiff_t task, int thread) {
    (void)thread;
    const label_schedule *plan = context;
    const gda_label_job *job = plan->job;
    gda_selection window = window_of(plan, task / job->n_labellings);
    const int32_t *codes = job->codes + task % job->n_labellings * job->x->n_rows + window.first;
    int32_t *ends = plan->ends + task * job->n_classes;
    uint16_t *picks = plan->picks + task * plan->rows;
    memset(ends, 0, (size_t)job->n_classes * sizeof *ends);
    for (ptrdiff_t i = 0; i < window.count; i++) ends[codes[i]]++;
    for (int32_t k = 0, start = 0, size; k < job->n_classes; k++, start += size)
        size = ends[k], ends[k] = start;
    for (ptrdiff_t i = 0; i < window.count; i++) picks[ends[codes[i]]++] = (uint16_t)i;
}

static void copy_tile(const gda_run *rows, gda_selection window, ptrdiff_t offset, ptrdiff_t bytes,
                      ptrdiff_t row_bytes, char *copy) {
    const char *from = rows->data + window.first * rows->stride + offset;
    if (bytes < row_bytes) memset(copy, 0, (size_t)(window.count * row_bytes));
    for (ptrdiff_t i = 0; i < window.count; i++, from += rows->stride) {
        for (ptrdiff_t line = 0; line < row_bytes + GDA_LINE; line += GDA_LINE)
            __builtin_prefetch(
                (const void *)((uintptr_t)from + (uintptr_t)(16 * rows->stride + line)));
        memcpy(copy + i * row_bytes, from, (size_t)bytes);
    }
}

static void sum_tile(void *context, ptrdiff_t task, int thread) {
    const label_schedule *plan = context;
    const gda_label_job *job = plan->job;
    const gda_run *rows = &job->x->rows;
    ptrdiff_t p = job->x->n_columns, size = gda_type_size(rows->type), part = task % plan->n_parts;
    ptrdiff_t column = task / plan->n_parts * plan->tile_width;
    char *copy = plan->tiles + thread * plan->tile_bytes;
    gda_label_tile tile = {.rows = copy,
                           .type = rows->type,
                           .shift = job->shift + column,
                           .width = gda_min(plan->tile_width, p - column),
                           .n_runs = job->n_classes,
                           .stride = p};
    for (ptrdiff_t w = 0; w < plan->n_windows; w++) {
        gda_selection window = window_of(plan, w);
        copy_tile(rows, window, column * size, tile.width * size, plan->tile_width * size, copy);
        if (job->squares && part == 0)
            job->add_squares(&tile, window.count, plan->tile_width * size, job->squares + column);
        for (ptrdiff_t b = part; b < job->n_labellings; b += plan->n_parts) {
            tile.picks = plan->picks + (w * job->n_labellings + b) * plan->rows;
            tile.ends = plan->ends + (w * job->n_labellings + b) * job->n_classes;
            tile.sums = job->sums + b * job->n_classes * p + column;
            job->kernels->sum_by_label(&tile);
        }
    }
}

static void lay_out(gda_arena *arena, label_schedule *plan, int n_threads) {
    ptrdiff_t sorts = plan->n_windows * plan->job->n_labellings;
    plan->picks = gda_take(arena, sorts * plan->rows, sizeof *plan->picks);
    plan->ends = gda_take(arena, sorts * plan->job->n_classes, sizeof *plan->ends);
    plan->tiles = gda_take(arena, n_threads * plan->tile_bytes, 1);
}

gda_status gda_sum_by_label(const gda_label_job *job) {
    const gda_matrix *x = job->x;
    label_schedule plan = {.job = job, .tile_width = GDA_SUMMED_BYTES / job->kernels->size};
    ptrdiff_t row_bytes = plan.tile_width * gda_type_size(x->rows.type);
    ptrdiff_t n_tiles = gda_ceil_div(x->n_columns, plan.tile_width);
    plan.rows = gda_clamp(x->n_rows, 1, gda_min(MOST_WINDOW_ROWS, TILE_BYTES / row_bytes));
    double cycles = (double)plan.rows * (double)(x->n_columns * job->n_labellings) / 8;
    int n_threads = gda_useful_threads(cycles, job->n_threads);
    plan.tile_bytes = plan.rows * row_bytes;
    plan.n_parts = gda_clamp(gda_ceil_div(n_threads, n_tiles), 1, job->n_labellings);
    plan.n_windows = gda_min(WINDOWS, gda_ceil_div(x->n_rows, plan.rows));
    gda_arena arena = {0};
    lay_out(&arena, &plan, n_threads);
    if (gda_arena_open(&arena)) return GDA_NO_MEMORY;
    lay_out(&arena, &plan, n_threads);
    for (; plan.first < x->n_rows; plan.first += WINDOWS * plan.rows) {
        plan.n_windows = gda_min(WINDOWS, gda_ceil_div(x->n_rows - plan.first, plan.rows));
        gda_parallel_for(plan.n_windows * job->n_labellings, n_threads, sort_window, &plan);
        gda_parallel_for(n_tiles * plan.n_parts, n_threads, sum_tile, &plan);
    }
    gda_arena_close(&arena);
    return GDA_OK;
}
