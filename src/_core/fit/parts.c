// A window of rows is sorted by class, and each class's run is queued for the product into its
// scatter. The work is cut into one part per thread in either of two ways:
// - by rows: each part has a range of rows and its own copy of the sums, merged in pairs at the
// end;
// - by class, when the sums are too large to copy: each part has a slice of one sorted window,
//   and a copy only of the class that it shares with the part before.
#include <string.h>

#include "fit/schedules.h"
#include "fit/window.h"
#include "runtime/pool.h"

enum {
    WINDOW_BYTES = 128 << 10, // two windows stay in the second-level cache
    LARGEST_WINDOW_BYTES = 4 << 20,
    LONG_ROW_BYTES = 512,
    COPIED_SUMS_BYTES = 2 << 20,
    ALL_PARTS_BYTES = 32 << 20, // for their copies, and as much for their windows
    ROWS_PER_RUN = 32,          // in a window, to spread the cost of updating a class
};

typedef struct {
    _Alignas(GDA_LINE) gda_product_queue queue;
    gda_product_queue merges; // in float64
    gda_window window;
    gda_sieve *sieve; // replaces the window
    gda_sums copy;    // indexed by code
    double *weights;
    ptrdiff_t last_place; // in the window's order, where its own rows end
    ptrdiff_t n_skipped, shared_code;
    bool bad_weight;
} part;

typedef struct {
    const gda_fit_job *job;
    bool by_class, sieved, scattered;
    int n_parts, gap; // between the parts that are being merged
    ptrdiff_t window_rows;
    part *parts;
} schedule;

// Add places `start` to `end` of the window's order, all of one class.
static void add_run(const schedule *plan, part *own, const gda_window *rows, ptrdiff_t start,
                    ptrdiff_t end, gda_class totals, double *scatter) {
    const gda_fit_job *job = plan->job;
    gda_tile *tile = &own->queue.tile;
    while (start < end) {
        int32_t *picks = rows->order + start;
        if (plan->scattered) {
            ptrdiff_t held = tile->count * job->arithmetic.sums->step_rows;
            tile->coming =
                gda_coming_rows(&rows->x, picks, picks + gda_min(held, own->last_place - start));
        }
        ptrdiff_t taken = gda_min(end - start, gda_queue_for(&own->queue, scatter)), count = taken;
        const double *weights = job->weights ? job->weights + rows->first : NULL;
        start += taken;
        if (weights) own->bad_weight |= !gda_pick_weights(weights, picks, count, own->weights);
        if (job->skip_incomplete)
            count = job->arithmetic.kernels->keep_complete(&rows->x, picks, count);
        if (weights && count < taken) gda_pick_weights(weights, picks, count, own->weights);
        own->n_skipped += taken - count;
        if (count)
            job->arithmetic.sums->absorb(&rows->x, picks, weights ? own->weights : NULL, count,
                                         totals, tile);
    }
}

static void add_sieved(const gda_fit_job *job, part *own, gda_selection rows, const gda_sums *sums,
                       const ptrdiff_t *slots) {
    gda_sieve *sieve = own->sieve;
    job->arithmetic.kernels->sieve(job->x, rows, job->codes, job->weights, job->n_codes, sieve);
    if (job->weights) own->bad_weight |= !gda_are_weights(sieve->weights, rows.count);
    for (ptrdiff_t code = 0; code < job->n_codes; code++) {
        double (*scatter)[GDA_PAD] = sieve->scatter[code];
        for (ptrdiff_t j = 1; sums->kind == GDA_VARIANCES && j < sums->n_features; j++)
            scatter[0][j] = scatter[j][j];
        gda_sums one = {sums->kind,          sums->n_features,    1,
                        sieve->weight[code], *sieve->means[code], *scatter};
        gda_merge_through(&own->merges, sums, &one, slots ? slots + code : &code);
    }
}

// For the classes from this code on.
static void clear(const gda_fit_job *job, const gda_sums *copy, ptrdiff_t code) {
    for (ptrdiff_t k = 0; k < copy->n_classes; k++)
        gda_start_class(job, gda_class_of(copy, k), code + k);
    memset(copy->scatter, 0,
           (size_t)(gda_matrix_count(copy) * gda_matrix_size(copy)) * sizeof(double));
}

static void merge(const gda_fit_job *job, part *own, const gda_sums *sums, const gda_sums *copy,
                  const ptrdiff_t *slots) {
    if (!job->centres) {
        gda_merge_through(&own->merges, sums, copy, slots);
        return;
    }
    for (ptrdiff_t k = 0; k < copy->n_classes; k++) { // sums from the same centres just add up
        gda_class to = gda_class_of(sums, slots ? slots[k] : k), from = gda_class_of(copy, k);
        to.weight[0] += from.weight[0], to.weight[1] += from.weight[1];
        for (ptrdiff_t j = 0; j < sums->n_features; j++) to.mean_low[j] += from.mean_low[j];
        if (k < gda_matrix_count(copy))
            gda_add_scatter(sums, gda_scatter_of(sums, slots ? slots[k] : k),
                            gda_scatter_of(copy, k));
    }
}

static void add_range_of_rows(void *context, ptrdiff_t index, int thread) {
    (void)thread;
    schedule *plan = context;
    const gda_fit_job *job = plan->job;
    part *own = &plan->parts[index];
    gda_window *rows = &own->window;
    ptrdiff_t first = job->x->n_rows * index / plan->n_parts;
    ptrdiff_t end = job->x->n_rows * (index + 1) / plan->n_parts;
    gda_pacer pacer = {0};
    const gda_sums *sums = index ? &own->copy : &job->sums;
    const ptrdiff_t *slots = index ? NULL : job->slots;
    if (index) clear(job, sums, 0);
    if (plan->sieved) memset(own->sieve->means, 0, sizeof own->sieve->means);
    for (; first < end; first += plan->window_rows) {
        gda_selection some = {first, gda_min(plan->window_rows, end - first), NULL};
        if (!plan->scattered)
            gda_pace(&pacer, plan->sieved ? &own->sieve->ahead : &own->queue.tile.ahead, job->x,
                     some);
        if (plan->sieved) {
            add_sieved(job, own, some, sums, slots);
            continue;
        }
        gda_place_window(job, rows, first, some.count);
        if (job->x->columns) {
            gda_stage_window(job, rows, 0, rows->x.n_rows);
            own->queue.tile.columns = (gda_coming_columns){job->x->columns,
                                                           job->x->columns + job->x->n_columns,
                                                           {first + some.count, some.count, NULL}};
        }
        gda_sort_window(job, rows);
        own->last_place = some.count;
        for (ptrdiff_t code = 0; code < job->n_codes; code++) {
            ptrdiff_t k = slots ? slots[code] : code;
            add_run(plan, own, rows, code ? rows->ends[code - 1] : 0, rows->ends[code],
                    gda_class_of(sums, k), gda_scatter_of(sums, k));
        }
    }
    gda_queue_flush(&own->queue);
}

static void merge_a_pair(void *context, ptrdiff_t pair, int thread) {
    (void)thread;
    const schedule *plan = context;
    const gda_fit_job *job = plan->job;
    part *own = plan->parts + 2 * plan->gap * pair;
    merge(job, own, pair ? &own->copy : &job->sums, &own[plan->gap].copy, pair ? NULL : job->slots);
}

static void add_by_rows(schedule *plan) {
    gda_parallel_for(plan->n_parts, plan->n_parts, add_range_of_rows, plan);
    for (plan->gap = 1; plan->gap < plan->n_parts; plan->gap *= 2)
        gda_parallel_for(gda_ceil_div(plan->n_parts - plan->gap, 2 * plan->gap), plan->n_parts,
                         merge_a_pair, plan);
}

static void add_slice_of_classes(void *context, ptrdiff_t index, int thread) {
    (void)thread;
    schedule *plan = context;
    const gda_fit_job *job = plan->job;
    part *own = &plan->parts[index];
    const gda_window *rows = &plan->parts->window;
    ptrdiff_t first = rows->x.n_rows * index / plan->n_parts;
    ptrdiff_t end = rows->x.n_rows * (index + 1) / plan->n_parts, code = 0;
    while (code < job->n_codes - 1 && rows->ends[code] <= first) code++;
    own->last_place = end;
    if (index) clear(job, &own->copy, own->shared_code = code);
    for (ptrdiff_t start = first; start < end; start = rows->ends[code++]) {
        bool is_shared = index && code == own->shared_code;
        bool is_pooled = index && job->sums.kind == GDA_POOLED;
        ptrdiff_t k = job->slots[code];
        add_run(plan, own, rows, start, gda_min(rows->ends[code], end),
                is_shared ? gda_class_of(&own->copy, 0) : gda_class_of(&job->sums, k),
                is_shared || is_pooled ? own->copy.scatter : gda_scatter_of(&job->sums, k));
    }
    gda_queue_flush(&own->queue);
}

static void add_by_class(schedule *plan) {
    const gda_fit_job *job = plan->job;
    for (ptrdiff_t first = 0; first < job->x->n_rows; first += plan->window_rows) {
        gda_fill_window(job, &plan->parts->window, first, plan->window_rows, plan->n_parts);
        gda_parallel_for(plan->n_parts, plan->n_parts, add_slice_of_classes, plan);
        for (part *each = plan->parts + 1; each < plan->parts + plan->n_parts; each++)
            merge(job, each, &job->sums, &each->copy, job->slots + each->shared_code);
    }
}

static void lay_out(gda_arena *arena, schedule *plan) {
    const gda_fit_job *job = plan->job;
    ptrdiff_t stride = gda_stride(&job->sums);
    plan->parts = gda_take(arena, plan->n_parts, sizeof(part));
    for (int index = 0; index < plan->n_parts; index++) {
        part own = {.copy = job->sums};
        own.queue = gda_new_queue(arena, job->arithmetic, &job->sums, job->x->n_rows);
        own.merges = gda_new_queue(arena, gda_in_float64(job->arithmetic), &job->sums, GDA_ROW_PAD);
        own.weights =
            gda_take(arena, 2 * gda_round_up(own.queue.tile.capacity, GDA_PAD), sizeof(double));
        if (plan->sieved) {
            own.sieve = gda_take(arena, 1, sizeof(gda_sieve));
        } else if (index == 0 || !plan->by_class) {
            own.window = gda_new_window(arena, job, plan->window_rows);
        }
        if (index > 0) {
            own.copy.n_classes = plan->by_class ? 1 : job->n_codes;
            ptrdiff_t scatter = gda_matrix_count(&own.copy) * gda_matrix_size(&own.copy);
            own.copy.weights = gda_take(arena, 2 * own.copy.n_classes, sizeof(double));
            own.copy.means = gda_take(arena, 2 * own.copy.n_classes * stride, sizeof(double));
            own.copy.scatter = gda_take(arena, scatter, sizeof(double));
        }
        if (plan->parts) plan->parts[index] = own;
    }
}

// The sieve's cost grows with the classes; sorting costs about as much as 28 of its operations.
static bool suits_sieve(const gda_fit_job *job) {
    ptrdiff_t p = job->x->n_columns, operations = job->n_codes * (3 + 3 * p + p * (p + 1) / 2);
    return p <= GDA_SIEVE_WIDTH && job->n_codes <= GDA_SIEVE_CLASSES && !job->skip_incomplete &&
           job->arithmetic.sums->type == GDA_F64 &&
           operations <= 28 * job->arithmetic.kernels->lanes;
}

static ptrdiff_t copy_bytes(gda_sums copy, ptrdiff_t n_classes) {
    copy.n_classes = n_classes;
    ptrdiff_t scatter = gda_matrix_count(&copy) * gda_matrix_size(&copy);
    return (scatter + 2 * n_classes * gda_stride(&copy)) * (ptrdiff_t)sizeof(double);
}

static schedule make_schedule(const gda_fit_job *job, int n_threads) {
    ptrdiff_t n_rows = job->x->n_rows, row_bytes = gda_row_bytes(job);
    ptrdiff_t share = ALL_PARTS_BYTES / n_threads;
    schedule plan = {.job = job, .sieved = suits_sieve(job)};
    plan.by_class =
        job->n_codes > 1 && copy_bytes(job->sums, job->n_codes) > gda_min(COPIED_SUMS_BYTES, share);
    // A part must have more rows to add than its copy of the sums takes to merge.
    ptrdiff_t least_rows = ROWS_PER_RUN + (plan.by_class ? 0 : 2 * job->n_codes);
    ptrdiff_t most_parts = 2 + ALL_PARTS_BYTES / copy_bytes(job->sums, 1);
    plan.n_parts = (int)gda_clamp(n_rows / least_rows, 1, gda_min(n_threads, most_parts));
    if (plan.sieved) {
        plan.window_rows = GDA_SIEVE_ROWS;
    } else if (plan.by_class) {
        plan.window_rows = gda_shared_rows(job), plan.scattered = true;
    } else {
        // Long rows can be read in any order, so their window need not stay in cache.
        ptrdiff_t for_classes = job->n_codes * ROWS_PER_RUN,
                  cached = gda_min(LARGEST_WINDOW_BYTES, share) / row_bytes;
        // A class with its own matrix ends a product with each run, which must be deep to repay it.
        if (job->sums.kind == GDA_PER_CLASS) {
            ptrdiff_t deep = job->arithmetic.sums->depth * job->arithmetic.sums->step_rows;
            for_classes =
                gda_max(for_classes, job->n_codes * gda_min(deep * 3 / 4, 2 * job->x->n_columns));
        }
        plan.scattered = for_classes > cached && !job->x->columns && row_bytes >= LONG_ROW_BYTES;
        if (!plan.scattered) for_classes = gda_min(for_classes, cached);
        plan.window_rows = gda_max(gda_max(WINDOW_BYTES / (row_bytes + 8), for_classes), GDA_PAD);
    }
    plan.window_rows = gda_min(plan.window_rows, n_rows);
    return plan;
}

gda_status gda_add_in_parts(const gda_fit_job *job, int n_threads, ptrdiff_t *n_skipped) {
    schedule plan = make_schedule(job, n_threads);
    gda_arena arena = {0};
    lay_out(&arena, &plan);
    if (gda_arena_open(&arena)) return GDA_NO_MEMORY;
    lay_out(&arena, &plan);
    (plan.by_class ? add_by_class : add_by_rows)(&plan);
    gda_status status = GDA_OK;
    for (const part *each = plan.parts; each < plan.parts + plan.n_parts; each++) {
        *n_skipped += each->n_skipped;
        if (each->bad_weight) status = GDA_BAD_WEIGHT;
    }
    gda_arena_close(&arena);
    return status;
}
