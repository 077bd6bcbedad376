// Scores that are minus half a squared distance.
#ifndef GDA_QUADRATIC_H
#define GDA_QUADRATIC_H

#include "kernels/simd/pack.h"
#include "kernels/simd/product.h"

// Whitened coordinates first..first + width of some rows, squared and taken off their scores.
INLINE void quadratic_tile(const real *panel, const real *centre, ptrdiff_t first, bool is_deep,
                           int width, int n_vectors, gda_batch *batch, ptrdiff_t i, real *score) {
    ptrdiff_t stride = batch->stride;
    const real *features = (const real *)batch->features + i;
    accumulators sums;
    start_sums(sums, width, n_vectors, centre + first, -1);
    multiply_in_chains(sums, is_deep ? GDA_LONG_CHAIN : first, width, n_vectors, first, panel,
                       PANEL, features, stride, &batch->ahead);
    UNROLL
    for (int j = 0; j < width; j++) { // the corner on the diagonal
        multiply_step(sums, j, width, n_vectors, panel + (first + j) * PANEL,
                      features + (first + j) * stride);
        fetch(&batch->ahead);
    }
    UNROLL
    for (int v = 0; v < n_vectors; v++) {
        vreal squares = sums[0][v] * sums[0][v];
        UNROLL
        for (int k = 1; k < width; k++) squares += sums[k][v] * sums[k][v];
        store(score + i + v * LANES, load(score + i + v * LANES) - (real)0.5 * squares);
    }
}

INLINE void quadratic_panel(const real *panel, const real *centre, ptrdiff_t first, bool is_deep,
                            int width, gda_batch *shared, real *score) {
    gda_batch batch = *shared; // a local copy stays in registers across the stores
    ptrdiff_t i = 0;
    for (; i + TILE - LANES < batch.rows.count; i += TILE)
        quadratic_tile(panel, centre, first, is_deep, width, TILE_VECTORS, &batch, i, score);
    for (; i < batch.rows.count; i += LANES)
        quadratic_tile(panel, centre, first, is_deep, width, 1, &batch, i, score);
    shared->ahead = batch.ahead;
}

static void quadratic_panel_few(const real *panel, const real *centre, ptrdiff_t first,
                                ptrdiff_t end, const gda_batch *batch, real *score) {
    for (ptrdiff_t i = 0; i < batch->rows.count; i++) {
        real products[PANEL], squares = 0;
        multiply_one_row(products, panel, end, (const real *)batch->features + i, batch->stride);
        for (ptrdiff_t k = first; k < end; k++) {
            real whitened = products[k - first] - centre[k];
            squares += whitened * whitened;
        }
        score[i] -= (real)0.5 * squares;
    }
}

static void quadratic(const void *factor, const void *centre, double offset, ptrdiff_t depth,
                      gda_batch *batch, void *score) {
    const real *panel = factor;
    for (ptrdiff_t i = 0; i < batch->rows.count; i += LANES)
        store((real *)score + i, splat((real)offset));
    for (ptrdiff_t first = 0, end = first_panel_width(depth); first < depth;
         panel += end * PANEL, first = end, end += PANEL) {
        if (batch->few)
            quadratic_panel_few(panel, centre, first, end, batch, score);
        else if (GDA_BITS == 32 && first > GDA_LONG_CHAIN)
            quadratic_panel(panel, centre, first, true, PANEL, batch, score);
        else if (first)
            quadratic_panel(panel, centre, first, false, PANEL, batch, score);
        else
            WITH_CONSTANT(width, end, PANEL,
                          quadratic_panel(panel, centre, 0, false, width, batch, score))
    }
}

INLINE void diagonal_tile(const real *factor, const real *centre, real offset, ptrdiff_t depth,
                          int n_vectors, const real *features, ptrdiff_t stride, real *score) {
    vreal squares[TILE_VECTORS] = {0};
    for (ptrdiff_t j = 0; j < depth;) {
        vreal chain[TILE_VECTORS] = {0};
        for (ptrdiff_t end = gda_min(depth, j + GDA_CHAIN); j < end; j++, features += stride) {
            UNROLL
            for (int v = 0; v < n_vectors; v++) {
                vreal whitened = load(features + v * LANES) * (factor ? factor[j] : 1) - centre[j];
                chain[v] += whitened * whitened;
            }
        }
        UNROLL
        for (int v = 0; v < n_vectors; v++) squares[v] += chain[v];
    }
    UNROLL
    for (int v = 0; v < n_vectors; v++) store(score + v * LANES, offset - (real)0.5 * squares[v]);
}

static void diagonal(const void *factor, const void *centre, double offset, ptrdiff_t depth,
                     const gda_batch *batch, void *score) {
    const real *features = batch->features;
    ptrdiff_t i = 0, count = batch->rows.count, stride = batch->stride;
    for (; i + TILE - LANES < count; i += TILE)
        diagonal_tile(factor, centre, (real)offset, depth, TILE_VECTORS, features + i, stride,
                      (real *)score + i);
    for (; i < count; i += LANES)
        diagonal_tile(factor, centre, (real)offset, depth, 1, features + i, stride,
                      (real *)score + i);
}

static void add_offsets(const double *offsets, ptrdiff_t n_scores, bool with_common,
                        gda_batch *batch) {
    const real *common = batch->common;
    for (ptrdiff_t k = 0; k < n_scores; k++) {
        const real *score = (const real *)batch->scores + k * batch->stride;
        real *total = (real *)batch->totals + k * batch->stride;
        real offset = offsets ? (real)offsets[k] : 0;
        for (ptrdiff_t i = 0; i < batch->rows.count; i += LANES) {
            vreal value = load(score + i);
            // Rounding must not leave a distance below zero.
            if (with_common) value = smaller(splat(0), value + load(common + i));
            store(total + i, offset + value);
        }
    }
}

#endif
