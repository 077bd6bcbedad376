// From rows of small integers to tiles whose products are exact. Rows are taken from a whole number
// near their class's mean, and two of them share a lane.
#ifndef GDA_PAIRS_H
#define GDA_PAIRS_H

#include "kernels/fit/rows.h"

enum { FARTHEST = 1 << 14 }; // from the centre; beyond it, the mean becomes NaN

// Staged rows are float32.
INLINE vint load_integers(const gda_matrix *x, gda_type type, ptrdiff_t row, ptrdiff_t j,
                          bool near_end) {
    spare_vector spare;
    const char *from = place_in_row(x, type, row, j, near_end, &spare);
    if (type != GDA_F32) return load_small_integers(from, type);
    return __builtin_convertvector(LOAD_AS(vfloat, float, from), vint);
}

INLINE void pair_columns(const gda_matrix *x, gda_type type, const int32_t *picks, ptrdiff_t count,
                         bool near_end, ptrdiff_t j, int n_vectors, gda_class totals,
                         gda_tile *tile) {
    const gda_matrix source = *x;
    bool are_bytes = gda_type_size(type) == 1;
    ptrdiff_t strip = tile->strip;
    real *to = tile_end(tile, j);
    vhalf halves[TILE_VECTORS][HALVES] = {0};
    vint centre[TILE_VECTORS], sum[TILE_VECTORS] = {0};
    vint is_column = LANE_NUMBERS < (int32_t)(x->n_columns - j - (n_vectors - 1) * LANES);
    vwords beyond = {0};
    vreal peak = splat(are_bytes ? 2 * 255 * 255 : 0);
    FOR_HALVES(v, h, {
        ptrdiff_t column = j + v * LANES + h * HALF_LANES;
        if (column < source.n_columns) halves[v][h] = load_half(totals.mean + column);
    });
    UNROLL
    for (int v = 0; v < n_vectors; v++)
        centre[v] = __builtin_convertvector(from_halves(halves[v]), vint);
    for (ptrdiff_t r = 0; r < count; r += 2, to += strip) {
        ptrdiff_t first = picks[r], second = picks[r + (r + 1 < count)];
        UNROLL
        for (int v = 0; v < n_vectors; v++) {
            vint a = load_integers(&source, type, first, j + v * LANES, near_end) - centre[v];
            vint b = load_integers(&source, type, second, j + v * LANES, near_end) - centre[v];
            if (__builtin_expect(r + 1 == count, 0)) b = (vint){0};
            if (v == n_vectors - 1) a &= is_column, b &= is_column;
            vreal pair = (vreal)(((vwords)a & 0xffff) | (vwords)b << 16);
            store(to + v * LANES, pair);
            sum[v] += a + b;
            if (are_bytes) continue;
            beyond |= (vwords)(a + FARTHEST) | (vwords)(b + FARTHEST);
            peak = larger(peak, from_integers((vint)multiply_add(splat(0), pair, pair)));
        }
    }
    bool too_far = lanes_below(splat(0), from_integers((vint)(beyond / (2 * FARTHEST))));
    FOR_HALVES(v, h, {
        double *to_sum = totals.mean_low + j + v * LANES + h * HALF_LANES;
        if (to_sum < totals.mean_low + source.n_columns)
            store_half(to_sum,
                       load_half(to_sum) + half_of_sum((vreal)sum[v], h) + (too_far ? NAN : 0));
    });
    if (!lanes_below(splat((real)tile->peak), peak)) return;
    for (int lane = 0; lane < LANES; lane++) tile->peak = fmax(tile->peak, peak[lane]);
}

INLINE void pair_rows(const gda_matrix *x, gda_type type, const int32_t *picks, ptrdiff_t count,
                      bool near_end, gda_class totals, gda_tile *tile) {
    for (ptrdiff_t j = 0; j < x->n_columns; j += TILE) {
        ptrdiff_t left = gda_min(TILE_VECTORS, gda_ceil_div(x->n_columns - j, LANES));
        WITH_CONSTANT(n_vectors, left, TILE_VECTORS,
                      pair_columns(x, type, picks, count, near_end, j, n_vectors, totals, tile))
    }
}

static void absorb(const gda_matrix *x, const int32_t *picks, double *weights, ptrdiff_t count,
                   gda_class totals, gda_tile *tile) {
    (void)weights;
    if (overshoots(x, picks, count)) {
        pair_rows(x, x->rows.type, picks, count, true, totals, tile);
    } else {
        switch (x->rows.type) {
        case GDA_I8: pair_rows(x, GDA_I8, picks, count, false, totals, tile); break;
        case GDA_U8: pair_rows(x, GDA_U8, picks, count, false, totals, tile); break;
        case GDA_I16: pair_rows(x, GDA_I16, picks, count, false, totals, tile); break;
        case GDA_U16: pair_rows(x, GDA_U16, picks, count, false, totals, tile); break;
        default: pair_rows(x, GDA_F32, picks, count, false, totals, tile);
        }
    }
    totals.weight[0] += (double)count, totals.weight[1] += (double)count;
    tile->count += (count + 1) / 2;
}

#endif
