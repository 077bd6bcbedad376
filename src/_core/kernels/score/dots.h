// A few linear scores of long rows. Memory is the limit there, and transposing the rows
// would only be in the way: lanes are features, and each score is a dot product.
#ifndef GDA_DOTS_H
#define GDA_DOTS_H

#include "kernels/simd/convert.h"

// For two rows: DOT_SCORES sums, a norm and an operand each; then a weight, a scale and a shift.
#define DOT_SCORES (2 * PANEL - 4) // 31 of 32 registers, or 15 of 16

// LANES rows and some of the scores.
typedef struct {
    const gda_matrix *x;
    const real *scale, *shift, *weights;
    ptrdiff_t n_scores;
    const char *rows[LANES];
    gda_lookahead ahead;
    vreal sums[1 + DOT_SCORES][LANES]; // the squared norms, then each score; by row
} dot_group;

INLINE void dot_step(vreal sums[][2], int width, const vreal z[2], const real *weights) {
    sums[0][0] += z[0] * z[0];
    sums[0][1] += z[1] * z[1];
    UNROLL
    for (int k = 0; k < width; k++) {
        vreal weight = in_register(load(weights + k * LANES));
        sums[1 + k][0] += weight * z[0];
        sums[1 + k][1] += weight * z[1];
    }
}

// Features `start` to `end` of rows r and r + 1.
INLINE void dot_pair(dot_group *group, gda_type type, int width, ptrdiff_t r, ptrdiff_t start,
                     ptrdiff_t end) {
    ptrdiff_t whole = end / LANES * LANES, size = gda_type_size(type), n_scores = group->n_scores;
    const real *scale = group->scale, *shift = group->shift;
    const char *rows[2] = {group->rows[r], group->rows[r + 1]};
    vreal tails[2], z[2], sums[1 + DOT_SCORES][2];
    for (int side = 0; whole < end && side < 2; side++) {
        spare_vector spare;
        const char *from = within(group->x, rows[side] + whole * size, type, &spare);
        z[0] = load_centred(from, type, load(scale + whole), load(shift + whole));
        tails[side] = first_lanes(z[0], end - whole);
    }
    UNROLL
    for (int k = 0; k <= width; k++) {
        sums[k][0] = start ? group->sums[k][r] : splat(0);
        sums[k][1] = start ? group->sums[k][r + 1] : splat(0);
    }
    gda_lookahead ahead = group->ahead;
    for (ptrdiff_t j = start; j < whole; j += LANES) {
        UNROLL
        for (int side = 0; side < 2; side++) {
            fetch_a_vector(&ahead, type);
            z[side] = load_centred(rows[side] + j * size, type, load(scale + j), load(shift + j));
        }
        dot_step(sums, width, z, group->weights + j * n_scores);
    }
    if (whole < end) dot_step(sums, width, tails, group->weights + whole * n_scores);
    group->ahead = ahead;
    UNROLL
    for (int k = 0; k <= width; k++)
        group->sums[k][r] = sums[k][0], group->sums[k][r + 1] = sums[k][1];
}

INLINE void dot_rows(dot_group *group, gda_type type, int width, ptrdiff_t count) {
    ptrdiff_t depth = group->x->n_columns;
    // Weights that the first-level cache cannot keep are read a short stretch at a time.
    ptrdiff_t stretch =
        depth * width * sizeof(real) <= 16 << 10 ? depth : 8 * GDA_LINE / (ptrdiff_t)sizeof(real);
    for (ptrdiff_t start = 0; start < depth; start += stretch)
        for (ptrdiff_t r = 0; r < count; r += 2)
            dot_pair(group, type, width, r, start, gda_min(start + stretch, depth));
}

PASS void dot_panel(dot_group *group, ptrdiff_t n_scores, ptrdiff_t count) {
    WITH_CONSTANT(width, n_scores, DOT_SCORES,
                  WITH_TYPE(type, group->x->rows.type, dot_rows(group, type, width, count)))
}

static void dots(const gda_matrix *x, const void *scale, const void *shift, const void *weights,
                 const void *intercepts, ptrdiff_t n_scores, gda_batch *batch) {
    ptrdiff_t n_panels = gda_ceil_div(n_scores, DOT_SCORES);
    dot_group group;
    group.x = x, group.scale = scale, group.shift = shift, group.n_scores = n_scores;
    group.ahead = batch->ahead;
    if (batch->rows.count < LANES) memset(group.sums, 0, sizeof group.sums);
    for (ptrdiff_t i = 0; i < batch->rows.count; i += LANES) {
        ptrdiff_t count = gda_min(LANES, batch->rows.count - i);
        for (ptrdiff_t r = 0; r < LANES; r++) { // the last row stands in for those past it
            ptrdiff_t row = gda_selected_row(batch->rows, i + gda_min(r, count - 1));
            group.rows[r] = x->rows.data + row * x->rows.stride;
        }
        for (ptrdiff_t panel = 0, k = 0; panel < n_panels; panel++) {
            ptrdiff_t width = (n_scores + panel) / n_panels;
            group.weights = (const real *)weights + k * LANES;
            dot_panel(&group, width, count);
            for (ptrdiff_t place = 1; place <= width; place++, k++)
                store((real *)batch->scores + k * batch->stride + i,
                      add_across(group.sums[place]) + ((const real *)intercepts)[k]);
        }
        store((real *)batch->norms + i, add_across(group.sums[0]));
    }
    batch->ahead = group.ahead;
}

#if GDA_BITS == 64
static double dot(const double *first, const double *second, ptrdiff_t count) {
    vreal sums[2] = {0};
    ptrdiff_t j = 0;
    for (; j + LANES < count; j += 2 * LANES) {
        sums[0] += load(first + j) * load(second + j);
        sums[1] += load(first + j + LANES) * load(second + j + LANES);
    }
    if (j < count) sums[0] += load(first + j) * load(second + j);
    return add_lanes(sums[0] + sums[1]);
}
#endif

#endif
