// A triangular whitener's first rows give the distance on the first features, which the whole
// distance can only exceed. So classes are pruned in stages: after the first, each row's likeliest
// classes are finished and set its floor, and the others go on only while they can still reach it.
#include "score/bounds.h"

#include <math.h>
#include <string.h>

#include "score/batch.h"

enum {
    LINEAR_CHUNK_BYTES = 512 << 10, // stays in the second-level cache while the weights stream past
    PRUNED_CHUNK_BYTES = 2 << 20,   // so that each class keeps enough rows to fill its tiles
    ALL_CHUNKS_BYTES = 40 << 20,
    BATCH_BYTES = 256 << 10,
};

// Of a distance and the score that follows from it; and for every 8 squares in it.
#define ROUNDING 0x1p-19f
#define ROUNDING_OF_SQUARES 0x1p-23f

static bool is_linear(const gda_bounds *own) { return own->job->float64->form == GDA_LINEAR; }

gda_bounds gda_new_bounds(gda_arena *arena, const gda_score_job *job, ptrdiff_t most_rows,
                          int n_threads) {
    const gda_screen_kernels *kernels = job->screen->kernels;
    gda_bounds own = {.job = job, .n_leaders = 1};
    ptrdiff_t K = job->float64->n_scores, padded = gda_round_up(K, kernels->panel);
    for (const gda_output *each = job->outputs; each < job->outputs + job->n_outputs; each++) {
        if (each->kind != GDA_TOP) continue;
        own.n_leaders = gda_max(own.n_leaders, each->width);
        own.reach = logf((float)K) + (each->value_type == GDA_F32 ? 16 : 32);
    }
    ptrdiff_t n_words = gda_round_up(gda_ceil_div(job->x->n_columns, 2), kernels->lanes);
    ptrdiff_t bytes = gda_min(job->prunes ? PRUNED_CHUNK_BYTES : LINEAR_CHUNK_BYTES,
                              ALL_CHUNKS_BYTES / n_threads);
    ptrdiff_t rows = bytes / (ptrdiff_t)sizeof(float) / (n_words + (is_linear(&own) ? 1 : 2) * K);
    // An odd number of tiles spreads over the cache's sets.
    ptrdiff_t tiles = gda_min(rows / kernels->tile, gda_ceil_div(most_rows, kernels->tile)) | 1;
    own.stride = own.batch.stride = rows < 4 ? kernels->lanes : tiles * kernels->tile;
    if (!is_linear(&own)) {
        tiles = BATCH_BYTES / (ptrdiff_t)sizeof(float) / n_words / kernels->tile;
        own.batch.stride = gda_min(own.stride, (gda_min(tiles, 5) | 1) * kernels->tile);
    }
    own.rounded.n_words = n_words;
    own.rounded.words = gda_take(arena, own.stride * n_words, sizeof(float));
    own.rounded.staged =
        gda_take(arena, GDA_STAGED_ROWS * (2 * n_words + GDA_ROW_PAD), sizeof(float));
    own.batch.features = gda_take(arena, own.batch.stride * n_words, sizeof(float));
    own.most = gda_take(arena, padded * own.stride, sizeof(float));
    own.squares = gda_take(arena, is_linear(&own) ? 0 : K * own.stride, sizeof(float));
    own.leaders = gda_take(arena, own.n_leaders * own.stride, sizeof(int32_t));
    own.picks = gda_take(arena, own.stride, sizeof(int32_t));
    float **by_row[] = {&own.rounded.steps, &own.rounded.norms, &own.rounded.slips,
                        &own.floors,        &own.picked_steps,  &own.picked_squares};
    for (size_t i = 0; i < sizeof by_row / sizeof *by_row; i++)
        *by_row[i] = gda_take(arena, own.stride, sizeof(float));
    return own;
}

static inline float error_of(const gda_bounds *own, gda_class_error error, ptrdiff_t i) {
    return error.error + error.per_slip * own->rounded.slips[i] +
           error.per_norm * own->rounded.norms[i];
}

static inline float share_of_distance(const gda_bounds *own) {
    return ROUNDING + ROUNDING_OF_SQUARES * (float)own->rounded.n_words;
}

static inline float most_of(const gda_bounds *own, gda_class_error error, float squares,
                            ptrdiff_t i) {
    float distance = sqrtf(squares) * (1 - share_of_distance(own)) - error_of(own, error, i);
    distance = distance > 0 ? distance : 0;
    return error.offset - 0.5f * distance * distance;
}

// Of a class that has been through every stage.
static float least_of(const gda_bounds *own, ptrdiff_t k, ptrdiff_t i) {
    gda_class_error error = own->job->screen->errors[k];
    if (is_linear(own)) return own->most[k * own->stride + i] - 2 * error_of(own, error, i);
    float distance = sqrtf(own->squares[k * own->stride + i]) * (1 + share_of_distance(own));
    distance += error_of(own, error, i);
    return error.offset - 2 * ROUNDING * fabsf(error.offset) - 0.5f * distance * distance;
}

static void find_leaders(gda_bounds *own) {
    own->job->screen->kernels->leaders(own->most, own->job->float64->n_scores, own->count,
                                       own->stride, own->n_leaders, own->leaders);
}

// So many classes are certain to be above the floor, and one of them by the `reach`.
static void raise_floors(gda_bounds *own) {
    for (ptrdiff_t i = 0; i < own->count; i++) {
        float lowest = INFINITY, highest = -INFINITY;
        for (ptrdiff_t place = 0; place < own->n_leaders; place++) {
            float least = least_of(own, own->leaders[place * own->stride + i], i);
            lowest = least < lowest ? least : lowest, highest = least > highest ? least : highest;
        }
        if (highest - own->reach < lowest) lowest = highest - own->reach;
        if (lowest > own->floors[i]) own->floors[i] = lowest;
    }
}

static ptrdiff_t words_up_to(const gda_bounds *own, ptrdiff_t end_panel) {
    const gda_screen *screen = own->job->screen;
    ptrdiff_t after = (screen->ends[GDA_STAGES - 1] - end_panel) * screen->kernels->panel;
    return gda_ceil_div(own->job->x->n_columns - after, 2);
}

// For the rows that have been gathered.
static void add_squares(gda_bounds *own, ptrdiff_t k, ptrdiff_t first_panel, ptrdiff_t end_panel,
                        float *squares) {
    const gda_screen *screen = own->job->screen;
    ptrdiff_t panel = screen->kernels->panel, padded = screen->ends[GDA_STAGES - 1] * panel;
    screen->kernels->quadratic(screen->weights + k * screen->class_size, screen->terms + k * padded,
                               first_panel, end_panel, padded - own->job->x->n_columns, &own->batch,
                               squares);
    ptrdiff_t triangles = (end_panel * end_panel - first_panel * first_panel) * panel * panel / 2;
    own->multiplications += (double)(own->batch.count * triangles);
}

static void start_all_classes(gda_bounds *own, ptrdiff_t end_panel) {
    ptrdiff_t K = own->job->float64->n_scores;
    memset(own->squares, 0, (size_t)(K * own->stride) * sizeof(float));
    for (ptrdiff_t i = 0; i < own->count; i += own->batch.stride) {
        gda_selection some = gda_slice((gda_selection){.count = own->count}, i, own->batch.stride);
        own->job->screen->kernels->gather(&own->rounded, some, words_up_to(own, end_panel),
                                          &own->batch);
        own->batch.steps = own->rounded.steps + i;
        for (ptrdiff_t k = 0; k < K; k++)
            add_squares(own, k, 0, end_panel, own->squares + k * own->stride + i);
    }
}

static void bound_class(const gda_bounds *shared, ptrdiff_t k) {
    const gda_bounds own = *shared;
    const gda_class_error error = own.job->screen->errors[k];
    float *restrict most = own.most + k * own.stride;
    for (ptrdiff_t i = 0; i < own.count; i++)
        most[i] = most_of(&own, error, own.squares[k * own.stride + i], i);
}

// Take the first `count` picks through more panels of a class.
static void go_on(gda_bounds *own, ptrdiff_t k, ptrdiff_t count, ptrdiff_t first_panel,
                  ptrdiff_t end_panel) {
    const gda_screen *screen = own->job->screen;
    float *squares = own->squares + k * own->stride;
    own->batch.steps = own->picked_steps;
    for (ptrdiff_t start = 0; start < count; start += own->batch.stride) {
        gda_selection some =
            gda_slice((gda_selection){0, count, own->picks}, start, own->batch.stride);
        screen->kernels->gather(&own->rounded, some, words_up_to(own, end_panel), &own->batch);
        for (ptrdiff_t r = 0; r < gda_round_up(some.count, screen->kernels->lanes); r++) {
            ptrdiff_t i = some.picks[gda_min(r, some.count - 1)];
            own->picked_steps[r] = own->rounded.steps[i], own->picked_squares[r] = squares[i];
        }
        add_squares(own, k, first_panel, end_panel, own->picked_squares);
        for (ptrdiff_t r = 0; r < some.count; r++) {
            ptrdiff_t i = some.picks[r];
            squares[i] = own->picked_squares[r];
            own->most[k * own->stride + i] = most_of(own, screen->errors[k], squares[i], i);
        }
    }
}

static inline bool leads(const gda_bounds *own, ptrdiff_t k, ptrdiff_t i) {
    bool found = false;
    for (ptrdiff_t place = 0; place < own->n_leaders; place++)
        found |= own->leaders[place * own->stride + i] == k;
    return found;
}

static void prune(gda_bounds *own) {
    const gda_screen *screen = own->job->screen;
    const ptrdiff_t K = own->job->float64->n_scores, *ends = screen->ends;
    start_all_classes(own, ends[0]);
    for (ptrdiff_t k = 0; k < K; k++)
        for (ptrdiff_t i = k * own->stride; i < (k + 1) * own->stride; i++)
            own->most[i] = screen->heights[k] - 0.5f * own->squares[i];
    find_leaders(own);
    for (ptrdiff_t k = 0; k < K; k++) {
        ptrdiff_t count = 0;
        bound_class(own, k);
        for (int32_t i = 0; i < own->count; i++) own->picks[count] = i, count += leads(own, k, i);
        go_on(own, k, count, ends[0], ends[GDA_STAGES - 1]);
    }
    raise_floors(own);
    for (ptrdiff_t k = 0; k < K; k++) {
        const float *most = own->most + k * own->stride;
        ptrdiff_t count = 0;
        for (int32_t i = 0; i < own->count; i++) own->picks[count] = i, count += !leads(own, k, i);
        for (int stage = 1; stage < GDA_STAGES; stage++) {
            ptrdiff_t before = count;
            count = 0;
            for (const int32_t *pick = own->picks; pick < own->picks + before; pick++) {
                int32_t i = own->picks[count] = *pick;
                count += !(most[i] < own->floors[i]);
            }
            go_on(own, k, count, ends[stage - 1], ends[stage]);
        }
    }
}

void gda_find_bounds(gda_bounds *own, gda_selection rows) {
    const gda_screen *screen = own->job->screen;
    const gda_screen_kernels *kernels = screen->kernels;
    ptrdiff_t K = own->job->float64->n_scores, p = own->job->x->n_columns;
    own->count = rows.count;
    // A chunk to prune is too large to wait in cache.
    gda_pace(&own->pacer, &own->batch.ahead, own->job->x, rows);
    if (own->job->prunes) own->batch.ahead.step = 0;
    kernels->round_rows(own->job->x, rows, screen->scale, screen->shift, &own->rounded);
    for (ptrdiff_t i = 0; i < own->stride; i++)
        own->floors[i] = i < rows.count ? -INFINITY : INFINITY;
    if (is_linear(own)) {
        kernels->gather(&own->rounded, (gda_selection){.count = rows.count}, gda_ceil_div(p, 2),
                        &own->batch);
        own->batch.steps = own->rounded.steps;
        own->batch.norms = own->rounded.norms, own->batch.slips = own->rounded.slips;
        kernels->linear(screen->weights, screen->terms, screen->errors,
                        gda_ceil_div(K, kernels->panel), gda_ceil_div(p, 2), &own->batch,
                        own->most);
        own->multiplications += (double)(rows.count * K * p);
    } else if (own->job->prunes) {
        prune(own);
    } else {
        memset(own->most, 0, (size_t)(K * own->stride) * sizeof(float));
        start_all_classes(own, screen->ends[GDA_STAGES - 1]);
        for (ptrdiff_t k = 0; k < K; k++) bound_class(own, k);
    }
    find_leaders(own);
    raise_floors(own);
}
