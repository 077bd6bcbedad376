// From a centred tile to a scatter matrix. Float64 only.
#ifndef GDA_SCATTER_H
#define GDA_SCATTER_H

#include "kernels/simd/product.h"

// Rows i to i + width of the scatter, in the strip that starts at column j.
INLINE void scatter_block(gda_tile *tile, ptrdiff_t i, ptrdiff_t j, int width, int n_vectors,
                          double *scatter) {
    ptrdiff_t strip = tile->strip, stride = gda_round_up(tile->n_columns, GDA_PAD);
    const double *scalars = tile->data + (i - i % TILE) * tile->capacity + i % TILE;
    double *block = scatter + i * stride + j;
    accumulators sums;
    start_sums(sums, width, n_vectors, NULL, 1);
    UNROLL
    for (int k = 0; k < width; k++) {
        UNROLL
        for (int v = 0; v < n_vectors; v++) prefetch((uintptr_t)(block + k * stride + v * LANES));
    }
    multiply(sums, width, n_vectors, tile->count, scalars, strip, tile->data + j * tile->capacity,
             strip, &tile->ahead);
    UNROLL
    for (int k = 0; k < width; k++) {
        UNROLL
        for (int v = 0; v < n_vectors; v++) {
            double *to = block + k * stride + v * LANES;
            store(to, load(to) + sums[k][v]);
        }
    }
}

// Blocks on the diagonal also write above it, where nothing is read.
static void add_products(gda_tile *tile, double *scatter) {
    ptrdiff_t n_columns = tile->n_columns;
    for (ptrdiff_t j = 0; j < n_columns; j += TILE) {
        for (ptrdiff_t i = j; i < n_columns; i += PANEL) {
            ptrdiff_t rows = gda_min(PANEL, n_columns - i);
            ptrdiff_t vectors = gda_min(TILE_VECTORS, gda_ceil_div(i + rows - j, LANES));
            WITH_CONSTANT(width, rows, PANEL,
                          WITH_CONSTANT(n_vectors, vectors, TILE_VECTORS,
                                        scatter_block(tile, i, j, width, n_vectors, scatter)))
        }
    }
}

INLINE void square_strip(gda_tile *tile, ptrdiff_t j, int n_vectors, double *scatter) {
    const double *row = tile->data + j * tile->capacity;
    gda_lookahead ahead = tile->ahead;
    vreal sums[TILE_VECTORS] = {0};
    for (ptrdiff_t r = 0; r < tile->count; r++, row += tile->strip) {
        UNROLL
        for (int v = 0; v < n_vectors; v++) {
            sums[v] += load(row + v * LANES) * load(row + v * LANES);
            fetch(&ahead);
        }
    }
    tile->ahead = ahead;
    UNROLL
    for (int v = 0; v < n_vectors; v++)
        store(scatter + j + v * LANES, load(scatter + j + v * LANES) + sums[v]);
}

static void add_squares(gda_tile *tile, double *scatter) {
    for (ptrdiff_t j = 0; j < tile->n_columns; j += TILE) {
        ptrdiff_t vectors = gda_min(TILE_VECTORS, gda_ceil_div(tile->n_columns - j, LANES));
        WITH_CONSTANT(n_vectors, vectors, TILE_VECTORS, square_strip(tile, j, n_vectors, scatter))
    }
}

#endif
