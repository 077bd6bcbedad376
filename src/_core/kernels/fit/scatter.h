// From a centred tile to a scatter matrix, which is always float64.
#ifndef GDA_SCATTER_H
#define GDA_SCATTER_H

#include "kernels/simd/product.h"
#include "kernels/simd/resize.h"

enum { SCATTER_DEPTH = GDA_BITS == 64 ? 128 : 256 };

// Rows i to i + width of the scatter, in the strip that starts at column j, from `depth` rows of
// the tile from `first` on.
INLINE void scatter_block(gda_tile *tile, ptrdiff_t first, ptrdiff_t depth, ptrdiff_t i,
                          ptrdiff_t j, int width, int n_vectors, double *scatter) {
    ptrdiff_t strip = tile->strip, stride = gda_round_up(tile->n_columns, GDA_PAD);
    const real *rows = (const real *)tile->data + first * strip;
    double *block = scatter + i * stride + j, sign = tile->sign;
    accumulators sums;
    start_sums(sums, width, n_vectors, NULL, 1);
    UNROLL
    for (int k = 0; k < width; k++) {
        UNROLL
        for (int column = 0; column < n_vectors * LANES; column += GDA_PAD)
            prefetch((uintptr_t)(block + k * stride + column));
    }
    multiply_in_chains(sums, GDA_CHAIN, width, n_vectors, depth,
                       rows + (i - i % TILE) * tile->capacity + i % TILE, strip,
                       rows + j * tile->capacity, strip, &tile->ahead);
    bool has_last_half = j + n_vectors * LANES - HALF_LANES < i + width;
    FOR_SUMS(
        k, v, UNROLL for (int h = 0; h < HALVES; h++) {
            double *to = block + k * stride + v * LANES + h * HALF_LANES;
            if (h == 0 || v < n_vectors - 1 || has_last_half)
                store_half(to, load_half(to) + sign * half_of_sum(sums[k][v], h));
        });
}

// Blocks on the diagonal also write above it, where nothing is read.
static void add_products(gda_tile *tile, gda_block block, double *scatter) {
    ptrdiff_t most = SCATTER_DEPTH;
    // No sum of products exceeds the larger of its two sums of squares.
    if (GDA_PAIRS) most = gda_clamp((ptrdiff_t)(0x1.fffp30 / (tile->peak + 1)), 1, most);
    ptrdiff_t n_lines = 0; // to fetch before each product
    if (tile->coming.picks != tile->coming.end) {
        ptrdiff_t area =
            (block.end_row - block.first_row) * (block.end_column - block.first_column);
        area = block.first_row == block.first_column ? area / 2 : area;
        n_lines = (tile->coming.end - tile->coming.picks) * (tile->coming.row_bytes / GDA_LINE + 2);
        n_lines =
            gda_ceil_div(n_lines, (1 + area / PANEL / TILE) * gda_ceil_div(tile->count, most));
    }
    for (ptrdiff_t first = 0, depth; first < tile->count; first += depth) {
        depth = gda_ceil_div(tile->count - first, gda_ceil_div(tile->count - first, most));
        for (ptrdiff_t j = block.first_column; j < block.end_column; j += TILE) {
            for (ptrdiff_t i = gda_max(j, block.first_row); i < block.end_row; i += PANEL) {
                ptrdiff_t rows = gda_min(PANEL, block.end_row - i);
                ptrdiff_t vectors = gda_min(TILE_VECTORS, gda_ceil_div(i + rows - j, LANES));
                if (n_lines) gda_fetch_lines(&tile->coming, n_lines);
                if (tile->columns.end)
                    gda_aim(&tile->ahead, &tile->columns, depth * gda_ceil_div(rows * vectors, 12));
                WITH_CONSTANT(width, rows, PANEL,
                              WITH_CONSTANT(n_vectors, vectors, TILE_VECTORS,
                                            scatter_block(tile, first, depth, i, j, width,
                                                          n_vectors, scatter)))
            }
        }
    }
}

#if GDA_BITS == 64
INLINE void square_strip(gda_tile *tile, ptrdiff_t j, int n_vectors, double *scatter) {
    const double *row = (const double *)tile->data + j * tile->capacity;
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

static void add_squares(gda_tile *tile, gda_block block, double *scatter) {
    for (ptrdiff_t j = block.first_column; j < block.end_column; j += TILE) {
        ptrdiff_t vectors = gda_min(TILE_VECTORS, gda_ceil_div(tile->n_columns - j, LANES));
        WITH_CONSTANT(n_vectors, vectors, TILE_VECTORS, square_strip(tile, j, n_vectors, scatter))
    }
}
#endif

#endif
