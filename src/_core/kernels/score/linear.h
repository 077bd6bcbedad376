// Scores that are linear in the features.
#ifndef GDA_LINEAR_H
#define GDA_LINEAR_H

#include "kernels/simd/pack.h"
#include "kernels/simd/product.h"

INLINE void linear_tile(const real *panel, const real *intercepts, int width, int n_vectors,
                        ptrdiff_t depth, gda_batch *batch, ptrdiff_t i, real *scores) {
    ptrdiff_t stride = batch->stride;
    accumulators sums;
    start_sums(sums, width, n_vectors, intercepts, 1);
    multiply_in_chains(sums, GDA_CHAIN, width, n_vectors, depth, panel, PANEL,
                       (const real *)batch->features + i, stride, &batch->ahead);
    FOR_SUMS(k, v, store(scores + k * stride + i + v * LANES, sums[k][v]));
}

INLINE void linear_panel(const real *panel, const real *intercepts, int width, ptrdiff_t depth,
                         gda_batch *batch, real *scores) {
    ptrdiff_t i = 0, count = batch->rows.count;
    for (; i + TILE - LANES < count; i += TILE)
        linear_tile(panel, intercepts, width, TILE_VECTORS, depth, batch, i, scores);
    for (; i < count; i += LANES) linear_tile(panel, intercepts, width, 1, depth, batch, i, scores);
}

static void linear_panel_few(const real *panel, const real *intercepts, ptrdiff_t width,
                             ptrdiff_t depth, const gda_batch *batch, real *scores) {
    for (ptrdiff_t i = 0; i < batch->rows.count; i++) {
        real products[PANEL];
        multiply_one_row(products, panel, depth, (const real *)batch->features + i, batch->stride);
        for (ptrdiff_t k = 0; k < width; k++) {
            real score = products[k] + (intercepts ? intercepts[k] : 0);
            if (i == 0)
                store(scores + k * batch->stride, splat(score)); // no lane is left unset
            else
                scores[k * batch->stride + i] = score;
        }
    }
}

static void linear(const void *weights, const void *intercepts, ptrdiff_t n_scores, ptrdiff_t depth,
                   gda_batch *batch) {
    const real *panel = weights;
    for (ptrdiff_t first = 0, end = first_panel_width(n_scores); first < n_scores;
         first = end, end += PANEL, panel += depth * PANEL) {
        const real *starts = intercepts ? (const real *)intercepts + first : NULL;
        real *scores = (real *)batch->scores + first * batch->stride;
        if (batch->few)
            linear_panel_few(panel, starts, end - first, depth, batch, scores);
        else
            WITH_CONSTANT(width, end - first, PANEL,
                          linear_panel(panel, starts, width, depth, batch, scores))
    }
}

// Add the first `count` of a group's columns into the scores of a panel.
INLINE void add_group(const vreal z[GROUP], ptrdiff_t count, const real *panel, int width,
                      real *scores, ptrdiff_t stride) {
    vreal sums[PANEL] = {0};
    UNROLL
    for (int j = 0; j < GROUP; j++) {
        if (j >= count) break;
        UNROLL
        for (int k = 0; k < width; k++) sums[k] += panel[j * PANEL + k] * z[j];
    }
    UNROLL
    for (int k = 0; k < width; k++, scores = OPAQUE(scores + stride))
        store(scores, load(scores) + sums[k]);
}

// Columns already have their rows in lanes, so for few scores they need no packed copy.
static void linear_columns(const gda_matrix *x, const void *scale, const void *shift,
                           const void *weights, const void *intercepts, ptrdiff_t n_scores,
                           gda_batch *batch) {
    ptrdiff_t depth = x->n_columns, stride = batch->stride, odd = first_panel_width(n_scores);
    real *scores = batch->scores, *norms = batch->norms;
    for (ptrdiff_t k = 0; k < n_scores; k++)
        for (ptrdiff_t i = 0; i < batch->rows.count; i += LANES)
            store(scores + k * stride + i, splat(((const real *)intercepts)[k]));
    for (ptrdiff_t j = 0; j < depth; j += GROUP) {
        column_group group = open_group(x, batch->rows, j, scale, shift);
        FOR_GROUP_ROWS(group, i, z, {
            const real *panel = (const real *)weights + j * PANEL;
            WITH_CONSTANT(width, odd, PANEL,
                          add_group(z, group.width, panel, width, scores + i, stride))
            for (ptrdiff_t k = odd; k < n_scores; k += PANEL)
                add_group(z, group.width, panel += depth * PANEL, PANEL, scores + k * stride + i,
                          stride);
            vreal squares = keep_columns(z, GROUP, group.width, NULL, 0);
            store(norms + i, j ? load(norms + i) + squares : squares);
        })
    }
}

#endif
