// A window of rows is sorted by class, and each class's run is queued for the product into its
// scatter. The work is cut into one part per thread in either of two ways:
// - by rows: each part has a range of rows and its own copy of the sums, merged at the end;
// - by class, when the sums are too large to copy: each part has a slice of one sorted window,
//   and a copy only of the class that it shares with the part before.
#include "fit/accumulate.h"

#include <string.h>

#include "fit/window.h"
#include "runtime/blas.h"
#include "runtime/pool.h"

enum {
    WINDOW_BYTES = 128 << 10, // two windows stay in the second-level cache
    LARGEST_WINDOW_BYTES = 4 << 20,
    SHARED_WINDOW_BYTES = 16 << 20,
    LONG_ROW_BYTES = 512,
    COPIED_SUMS_BYTES = 2 << 20,
    ROWS_PER_RUN = 32, // in a window, to spread the cost of updating a class
    STAGE_ROWS = 256,
};

typedef struct {
    _Alignas(GDA_LINE) gda_product_queue queue;
    gda_window window;
    gda_sieve *sieve; // replaces the window
    gda_sums copy;    // indexed by code
    double *weights;
    ptrdiff_t n_skipped, shared_code;
    bool bad_weight;
} part;

typedef struct {
    const gda_fit_job *job;
    bool by_class, sieved, scattered;
    int n_parts;
    ptrdiff_t window_rows;
    part *parts;
} schedule;

static bool are_weights(const double *weights, ptrdiff_t count) {
    // In bits, so that it vectorises: a sign, or the exponent of an infinity or a NaN, is a fault.
    uint64_t faults = 0, bits;
    for (ptrdiff_t i = 0; i < count; i++) {
        double weight = weights[i] + 0.0; // -0 is fine
        memcpy(&bits, &weight, sizeof bits);
        faults |= bits | (bits + (UINT64_C(1) << 52));
    }
    return !(faults >> 63);
}

static void pick_weights(part *own, const double *weights, const int32_t *picks, ptrdiff_t count) {
    for (ptrdiff_t i = 0; i < count; i++) own->weights[i] = weights[picks[i]];
    own->bad_weight |= !are_weights(own->weights, count);
}

// Add places `start` to `end` of the window's order, all of one class, to class k of `sums`.
static void add_run(const gda_fit_job *job, part *own, const gda_window *rows, ptrdiff_t start,
                    ptrdiff_t end, const gda_sums *sums, ptrdiff_t k) {
    while (start < end) {
        int32_t *picks = rows->order + start;
        ptrdiff_t taken = gda_min(end - start, gda_queue_for(&own->queue, gda_scatter_of(sums, k)));
        ptrdiff_t count = taken;
        start += taken;
        if (job->weights) pick_weights(own, job->weights + rows->first, picks, count);
        if (job->skip_incomplete) count = job->kernels->keep_complete(&rows->x, picks, count);
        if (job->weights && count < taken)
            pick_weights(own, job->weights + rows->first, picks, count);
        own->n_skipped += taken - count;
        if (count)
            job->kernels->absorb(&rows->x, picks, job->weights ? own->weights : NULL, count,
                                 gda_class_of(sums, k), &own->queue.tile);
    }
}

static void add_sieved(const gda_fit_job *job, part *own, gda_selection rows, const gda_sums *sums,
                       const ptrdiff_t *slots) {
    gda_sieve *sieve = own->sieve;
    job->kernels->sieve(job->x, rows, job->codes, job->weights, job->n_codes, sieve);
    if (job->weights) own->bad_weight |= !are_weights(sieve->weights, rows.count);
    for (ptrdiff_t code = 0; code < job->n_codes; code++) {
        double (*scatter)[GDA_PAD] = sieve->scatter[code];
        for (ptrdiff_t j = 1; sums->kind == GDA_VARIANCES && j < sums->n_features; j++)
            scatter[0][j] = scatter[j][j];
        gda_sums one = {sums->kind,          sums->n_features,    1,
                        sieve->weight[code], *sieve->means[code], *scatter};
        gda_merge_through(&own->queue, sums, &one, slots ? slots + code : &code);
    }
}

static void clear(const gda_sums *sums) {
    size_t classes = (size_t)sums->n_classes, stride = (size_t)gda_stride(sums);
    memset(sums->weights, 0, classes * 2 * sizeof(double));
    memset(sums->means, 0, classes * 2 * stride * sizeof(double));
    memset(sums->scatter, 0,
           (size_t)(gda_matrix_count(sums) * gda_matrix_size(sums)) * sizeof(double));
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
    if (index) clear(sums);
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
        if (job->x->columns) gda_stage_window(job, rows, 0, rows->x.n_rows);
        gda_sort_window(job, rows);
        for (ptrdiff_t code = 0; code < job->n_codes; code++)
            add_run(job, own, rows, code ? rows->ends[code - 1] : 0, rows->ends[code], sums,
                    slots ? slots[code] : code);
    }
    gda_queue_flush(&own->queue);
}

static void add_by_rows(schedule *plan) {
    gda_parallel_for(plan->n_parts, plan->n_parts, add_range_of_rows, plan);
    for (int index = 1; index < plan->n_parts; index++)
        gda_merge_through(&plan->parts->queue, &plan->job->sums, &plan->parts[index].copy,
                          plan->job->slots);
}

static void stage_shared_rows(void *context, ptrdiff_t task, int thread) {
    (void)thread;
    schedule *plan = context;
    gda_stage_window(plan->job, &plan->parts->window, task * STAGE_ROWS, STAGE_ROWS);
}

static void add_slice_of_classes(void *context, ptrdiff_t index, int thread) {
    (void)thread;
    schedule *plan = context;
    const gda_fit_job *job = plan->job;
    part *own = &plan->parts[index];
    const gda_window *rows = &plan->parts->window;
    ptrdiff_t first = rows->x.n_rows * index / plan->n_parts;
    ptrdiff_t end = rows->x.n_rows * (index + 1) / plan->n_parts;
    own->shared_code = -1;
    for (ptrdiff_t code = 0, start = 0; start < end; start = rows->ends[code++]) {
        ptrdiff_t stop = gda_min(rows->ends[code], end);
        if (start >= first) {
            add_run(job, own, rows, start, stop, &job->sums, job->slots[code]);
        } else if (stop > first) {
            own->shared_code = code;
            clear(&own->copy);
            add_run(job, own, rows, first, stop, &own->copy, 0);
        }
    }
    gda_queue_flush(&own->queue);
}

static void add_by_class(schedule *plan) {
    const gda_fit_job *job = plan->job;
    gda_window *rows = &plan->parts->window;
    for (ptrdiff_t first = 0; first < job->x->n_rows; first += plan->window_rows) {
        gda_place_window(job, rows, first, gda_min(plan->window_rows, job->x->n_rows - first));
        if (job->x->columns)
            gda_parallel_for(gda_ceil_div(rows->x.n_rows, STAGE_ROWS), plan->n_parts,
                             stage_shared_rows, plan);
        gda_sort_window(job, rows);
        gda_parallel_for(plan->n_parts, plan->n_parts, add_slice_of_classes, plan);
        for (part *each = plan->parts; each < plan->parts + plan->n_parts; each++)
            if (each->shared_code >= 0)
                gda_merge_through(&plan->parts->queue, &job->sums, &each->copy,
                                  job->slots + each->shared_code);
    }
}

static void lay_out(gda_arena *arena, schedule *plan) {
    const gda_fit_job *job = plan->job;
    ptrdiff_t stride = gda_stride(&job->sums);
    plan->parts = gda_take(arena, plan->n_parts, sizeof(part));
    for (int index = 0; index < plan->n_parts; index++) {
        part own = {.copy = job->sums};
        own.queue = gda_new_queue(arena, job->kernels, job->blas, &job->sums, job->x->n_rows);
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
           operations <= 28 * job->kernels->lanes;
}

static schedule make_schedule(const gda_fit_job *job) {
    ptrdiff_t n_rows = job->x->n_rows, stride = gda_stride(&job->sums);
    ptrdiff_t matrix_bytes = gda_matrix_size(&job->sums) * (ptrdiff_t)sizeof(double);
    ptrdiff_t row_bytes = job->x->columns ? stride * (ptrdiff_t)sizeof(double)
                                          : job->x->n_columns * gda_type_size(job->x->rows.type);
    double cycles = (double)n_rows * (double)(10 + stride + gda_matrix_size(&job->sums) / 32);
    schedule plan = {.job = job};
    plan.by_class = job->sums.kind != GDA_POOLED && job->n_codes > COPIED_SUMS_BYTES / matrix_bytes;
    plan.n_parts = job->blas ? 1 : gda_useful_threads(cycles, job->n_threads);
    // A part must have more rows to add than its copy of the sums takes to merge.
    ptrdiff_t least_rows = ROWS_PER_RUN + (plan.by_class ? 0 : 2 * job->n_codes);
    plan.n_parts = (int)gda_clamp(n_rows / least_rows, 1, plan.n_parts);
    plan.sieved = suits_sieve(job);
    if (plan.sieved) {
        plan.window_rows = GDA_SIEVE_ROWS;
    } else if (plan.by_class) {
        plan.window_rows =
            job->x->columns ? gda_max(GDA_PAD, SHARED_WINDOW_BYTES / row_bytes) : n_rows;
    } else {
        // Long rows can be read in any order, so their window need not stay in cache.
        ptrdiff_t for_classes = job->n_codes * ROWS_PER_RUN,
                  cached = LARGEST_WINDOW_BYTES / row_bytes;
        plan.scattered = for_classes > cached && !job->x->columns && row_bytes >= LONG_ROW_BYTES;
        if (!plan.scattered) for_classes = gda_min(for_classes, cached);
        plan.window_rows = gda_max(gda_max(WINDOW_BYTES / (row_bytes + 8), for_classes), GDA_PAD);
    }
    plan.window_rows = gda_min(plan.window_rows, n_rows);
    return plan;
}

gda_status gda_accumulate(const gda_fit_job *job, ptrdiff_t *n_skipped) {
    *n_skipped = 0;
    if (job->x->n_rows == 0) return GDA_OK;
    if (job->blas && !gda_blas_fits(job->x->n_columns)) return GDA_TOO_LARGE;
    schedule plan = make_schedule(job);
    gda_arena arena = {0};
    lay_out(&arena, &plan);
    if (gda_arena_open(&arena)) return GDA_NO_MEMORY;
    lay_out(&arena, &plan);
    if (plan.by_class)
        add_by_class(&plan);
    else
        add_by_rows(&plan);

    gda_status status = GDA_OK;
    // No row was checked on its way in: whatever is not finite has spread to its class's sums.
    for (ptrdiff_t k = 0; k < job->sums.n_classes; k++)
        if (!gda_class_is_finite(&job->sums, k)) status = GDA_BAD_VALUE;
    for (const part *each = plan.parts; each < plan.parts + plan.n_parts; each++) {
        *n_skipped += each->n_skipped;
        if (each->bad_weight) status = GDA_BAD_WEIGHT;
    }
    gda_arena_close(&arena);
    return status;
}
