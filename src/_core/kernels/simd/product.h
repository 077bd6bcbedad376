// The one matrix product behind linear scores, quadratic scores and scatter.
#ifndef GDA_PRODUCT_H
#define GDA_PRODUCT_H

#include "kernels/simd/simd.h"

typedef vreal accumulators[PANEL][TILE_VECTORS];

// Run `statement` for each of the `width` by `n_vectors` accumulators.
#define FOR_SUMS(k, v, statement)                                                                  \
    UNROLL                                                                                         \
    for (int k = 0; k < width; k++) {                                                              \
        UNROLL                                                                                     \
        for (int v = 0; v < n_vectors; v++) {                                                      \
            statement;                                                                             \
        }                                                                                          \
    }

// sums[k][v] += scalars[k] vectors[v], for k in first..width.
INLINE void multiply_step(accumulators sums, int first, int width, int n_vectors,
                          const real *scalars, const real *vectors) {
    vreal operands[TILE_VECTORS];
    UNROLL
    for (int v = 0; v < n_vectors; v++) operands[v] = load(vectors + v * LANES);
    UNROLL
    for (int k = 0; k < width; k++) {
        if (k < first) continue; // older Clangs only unroll a loop of fixed length
        UNROLL
        for (int v = 0; v < n_vectors; v++)
            sums[k][v] = multiply_add(sums[k][v], splat(scalars[k]), operands[v]);
    }
}

INLINE void multiply(accumulators sums, int width, int n_vectors, ptrdiff_t depth,
                     const real *scalars, ptrdiff_t scalar_stride, const real *vectors,
                     ptrdiff_t vector_stride, gda_lookahead *shared) {
    gda_lookahead ahead = *shared;
    for (ptrdiff_t j = 0; j < depth; j++) {
        multiply_step(sums, 0, width, n_vectors, scalars, vectors);
        if (width == PANEL) prefetch((uintptr_t)scalars + 32 * GDA_LINE); // large weights stream
        scalars += scalar_stride;
        vectors += vector_stride;
        UNROLL
        for (int products = 0; products < width * n_vectors; products += 12) fetch(&ahead);
    }
    *shared = ahead;
}

INLINE void start_sums(accumulators sums, int width, int n_vectors, const real *values, real sign) {
    FOR_SUMS(k, v, sums[k][v] = splat(values ? sign * values[k] : 0));
}

// Rounding grows with the length of a sum, so float32 starts afresh after every `chain` products.
INLINE void multiply_in_chains(accumulators sums, ptrdiff_t chain, int width, int n_vectors,
                               ptrdiff_t depth, const real *scalars, ptrdiff_t scalar_stride,
                               const real *vectors, ptrdiff_t vector_stride, gda_lookahead *ahead) {
    if (GDA_BITS == 64 || GDA_PAIRS) chain = depth;
    accumulators in_memory;
    vreal(*kept)[TILE_VECTORS] = OPAQUE(&in_memory[0]);
    for (ptrdiff_t j = 0;; j += chain) {
        multiply(sums, width, n_vectors, gda_min(chain, depth - j), scalars + j * scalar_stride,
                 scalar_stride, vectors + j * vector_stride, vector_stride, ahead);
        if (j) {
            FOR_SUMS(k, v, sums[k][v] += kept[k][v]);
        }
        if (j + chain >= depth) return;
        FOR_SUMS(k, v, kept[k][v] = sums[k][v]; sums[k][v] = splat(0));
        kept = OPAQUE(kept);
    }
}

typedef real vpanel __attribute__((vector_size(PANEL * sizeof(real))));

// A packed panel times one row, with the scores across the lanes.
INLINE void multiply_one_row(real products[PANEL], const real *panel, ptrdiff_t depth,
                             const real *row, ptrdiff_t stride) {
    enum { CHAINS = 4 }; // independent sums, to hide the latency of adding
    vpanel sums[CHAINS] = {0}, weights;
    ptrdiff_t j = 0;
    for (; j + CHAINS <= depth; j += CHAINS) {
        UNROLL
        for (int c = 0; c < CHAINS; c++) {
            memcpy(&weights, panel + (j + c) * PANEL, sizeof weights);
            sums[c] += weights * row[(j + c) * stride];
        }
    }
    for (; j < depth; j++) {
        memcpy(&weights, panel + j * PANEL, sizeof weights);
        sums[0] += weights * row[j * stride];
    }
    vpanel total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    memcpy(products, &total, sizeof total);
}

#endif
