#include "score/batch.h"

#include <math.h>
#include <string.h>

#include "runtime/blas.h"

enum {
    LIGHT_BATCH_BYTES = 20 << 10,  // with the weights, stays in the first-level cache
    HEAVY_BATCH_BYTES = 512 << 10, // stays in the second level while the weights stream past
    HEAVY_WEIGHT_BYTES = 256 << 10,
    COLUMN_RUN_BYTES = 2 << 10,
    LARGEST_TILE_BYTES = 8 << 20,
    BLAS_BATCH_BYTES = 4 << 20,
};

ptrdiff_t gda_multiplications(const gda_plan *plan) {
    ptrdiff_t p = plan->n_features, triangle = p * (p + 3) / 2;
    if (plan->projection) return plan->projection->n_scores * (p + plan->n_scores);
    switch (plan->form) {
    case GDA_LINEAR: return plan->n_scores * p;
    case GDA_QUADRATIC: return plan->n_scores * triangle;
    case GDA_DIAGONAL: return plan->n_scores * 2 * p;
    case GDA_GIVEN: return p;
    default: return plan->n_scores * p + triangle;
    }
}

double gda_score_cycles(const gda_plan *plan) {
    double vectors =
        (double)(gda_multiplications(plan) / 2 + 4 * (plan->n_features + plan->n_scores));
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
    if (plan->projection) return streams_columns(x, plan->projection);
    return x->columns && plan->form == GDA_LINEAR && !plan->blas && !plan->anchors.weights &&
           are_few(plan->kernels, plan->n_scores - plan->fixes_first);
}

// An odd number of tiles, so that a batch's strided features spread over the cache's sets.
ptrdiff_t gda_batch_rows(const gda_matrix *x, const gda_plan *plan, ptrdiff_t most) {
    const gda_score_kernels *kernels = plan->kernels;
    if (most < kernels->tile) return gda_round_up(most, kernels->lanes);
    if (streams_columns(x, plan) && !plan->projection)
        return gda_round_up(gda_min(most, COLUMN_RUN_BYTES / kernels->size), kernels->tile);
    bool heavy = gda_multiplications(plan) * kernels->size > HEAVY_WEIGHT_BYTES;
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

gda_batch gda_new_batch(gda_arena *arena, const gda_score_job *job, const gda_plan *plan,
                        ptrdiff_t rows) {
    size_t size = (size_t)plan->kernels->size;
    ptrdiff_t work = plan->blas ? plan->n_features * rows : 0;
    if (plan->anchors.weights) work = gda_max(work, 2 * plan->n_features * plan->kernels->lanes);
    for (int i = 0; i < job->n_outputs; i++)
        work = gda_max(work, work_size(job->outputs + i, plan, rows));
    gda_batch batch = {.stride = rows};
    batch.features =
        gda_take(arena, streams_columns(job->x, plan) ? 0 : plan->n_features * rows, size);
    batch.norms = gda_take(arena, rows, size);
    batch.totals = batch.scores = gda_take(arena, plan->n_scores * rows, size);
    if (keeps_scores(job)) batch.totals = gda_take(arena, plan->n_scores * rows, size);
    if (plan->projection)
        batch.projected = gda_take(arena, plan->projection->n_scores * rows, size);
    if (plan->form == GDA_SHARED) batch.common = gda_take(arena, rows, size);
    batch.summary = gda_take(arena, GDA_SUMMARY_SIZE * rows, size);
    batch.work = gda_take(arena, work, size);
    if (job->n_outputs > 1)
        batch.doubts = gda_take(arena, rows / plan->kernels->lanes, sizeof(unsigned));
    return batch;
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

void gda_score_class(const gda_plan *plan, ptrdiff_t k, gda_batch *batch, void *score) {
    score_distance(plan, k, batch->scores == batch->totals ? plan->offsets[k] : 0, batch, score);
}

static void score_linear(const gda_plan *plan, ptrdiff_t depth, gda_batch *batch) {
    const gda_score_kernels *kernels = plan->kernels;
    if (plan->blas)
        gda_blas_linear(kernels->size, plan->weights, plan->intercepts, plan->n_scores, depth,
                        batch);
    else
        kernels->linear(plan->weights, plan->intercepts, plan->n_scores, depth, batch);
    if (!plan->anchors.weights) return;
    kernels->localise(&plan->anchors, plan->form == GDA_SHARED, batch);
    gda_batch in_place = *batch;
    in_place.totals = batch->scores;
    if (plan->form == GDA_LINEAR)
        kernels->add_offsets(plan->offsets, plan->n_scores, false, &in_place);
}

static void score_projected(const gda_matrix *x, const gda_plan *plan, gda_batch *batch) {
    gda_batch stage = *batch;
    stage.scores = batch->projected;
    gda_compute_scores(x, plan->projection, &stage);
    stage.features = batch->projected, stage.scores = batch->scores;
    score_linear(plan, plan->projection->n_scores, &stage);
    batch->ahead = stage.ahead;
}

static void score_all_but_first(const gda_matrix *x, const gda_plan *plan, gda_batch *batch) {
    gda_plan others = *plan;
    char *first = batch->scores;
    others.fixes_first = false, others.n_scores--;
    others.intercepts = (const char *)plan->intercepts + plan->kernels->size;
    batch->scores = first + batch->stride * plan->kernels->size;
    gda_compute_scores(x, &others, batch);
    batch->scores = first;
    memset(first, 0, (size_t)(batch->stride * plan->kernels->size));
}

void gda_compute_scores(const gda_matrix *x, const gda_plan *plan, gda_batch *batch) {
    const gda_score_kernels *kernels = plan->kernels;
    if (plan->fixes_first) {
        score_all_but_first(x, plan, batch);
        return;
    }
    if (plan->projection) {
        score_projected(x, plan, batch);
        return;
    }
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
        score_linear(plan, plan->n_features, batch);
    } else if (plan->form == GDA_GIVEN) {
        gda_batch given = *batch;
        given.scores = batch->features, given.totals = batch->scores;
        kernels->add_offsets(is_total ? plan->offsets : NULL, plan->n_scores, false, &given);
    } else if (plan->form == GDA_SHARED) {
        score_linear(plan, plan->n_features, batch);
        score_distance(plan, 0, 0, batch, batch->common);
    } else {
        for (ptrdiff_t k = 0; k < plan->n_scores; k++)
            gda_score_class(plan, k, batch,
                            (char *)batch->scores + k * batch->stride * kernels->size);
    }
}

// The most roundings that a term of a product meets, on the route that gda_compute_scores takes.
static ptrdiff_t roundings(const gda_matrix *x, const gda_plan *plan, bool few) {
    ptrdiff_t depth = plan->projection ? plan->projection->n_scores : plan->n_features;
    ptrdiff_t before = plan->projection ? roundings(x, plan->projection, few) : 2;
    ptrdiff_t chain =
        plan->form == GDA_QUADRATIC ? GDA_LONG_CHAIN + plan->kernels->panel : GDA_CHAIN;
    ptrdiff_t sum = gda_min(depth, chain + depth / GDA_CHAIN);
    if (plan->form == GDA_DIAGONAL)
        sum = 0;
    else if (plan->dot_weights && !x->columns)
        sum = depth / plan->kernels->lanes + 5;
    else if (streams_columns(x, plan) && !plan->projection)
        sum = gda_min(depth, 8) + depth / 8 + 1;
    else if (plan->blas || few)
        sum = plan->blas ? depth : gda_min(depth, depth / 4 + 5);
    return before + sum + 3;
}

// Each of two scores is out by at most so many roundings of the sum of its terms' sizes, which
// Cauchy and Schwarz bound. The margin covers the roundings of roundings, and of the bound itself.
gda_errors gda_errors_of(const gda_matrix *x, const gda_plan *plan, bool few) {
    double p = (double)plan->n_features, rounding = 2 * 0x1p-24 * (1.05 + 0x1p-21 * p);
    double of_products = rounding * (double)roundings(x, plan, few);
    double in_squares =
        plan->form == GDA_QUADRATIC && !plan->blas ? (double)plan->kernels->panel : GDA_CHAIN;
    gda_sizes sizes = plan->sizes;
    gda_error_bound certain = {1e-30 + of_products * sizes.intercept + 4 * rounding * sizes.offset,
                               of_products * sizes.weights, .ceiling = sizes.ceiling};
    if (plan->form == GDA_QUADRATIC || plan->form == GDA_DIAGONAL) {
        double of_squares = rounding * (fmin(p, in_squares) + p / in_squares + 4);
        certain.root_base = sqrt(2) * of_products * sizes.centre;
        certain.root_per_norm = sqrt(2) * of_products * sizes.factor;
        certain.base += of_squares * sizes.offset, certain.per_gap = of_squares;
    }
    gda_error_bound likely = plan->error;
    likely.per_norm = fmax(likely.per_norm, certain.per_norm * sizes.coherence);
    likely.per_gap = fmax(likely.per_gap, certain.per_gap / 5); // squares are often alike
    return (gda_errors){likely, certain, plan->shares};
}

ptrdiff_t gda_write_outputs(const gda_score_job *job, const gda_plan *plan, gda_batch *batch,
                            const gda_errors *errors, int32_t *unsure) {
    const gda_score_kernels *kernels = plan->kernels;
    if (batch->doubts)
        memset(batch->doubts, 0, (size_t)(batch->stride / kernels->lanes) * sizeof(unsigned));
    ptrdiff_t n_unsure = 0;
    for (const gda_output *output = job->outputs; output < job->outputs + job->n_outputs;
         output++) {
        if (batch->common || batch->totals != batch->scores)
            kernels->add_offsets(plan->form == GDA_LINEAR ? NULL : plan->offsets, plan->n_scores,
                                 batch->common && gda_is_absolute(output->kind), batch);
        n_unsure = kernels->finish(batch, plan->n_scores, plan->offsets, errors, output, unsure);
    }
    return n_unsure;
}
