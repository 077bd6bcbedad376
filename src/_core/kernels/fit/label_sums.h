// The sum of each class's rows, under many labellings of the same rows.
#ifndef GDA_LABEL_SUMS_H
#define GDA_LABEL_SUMS_H

#include "kernels/simd/convert.h"

enum { SUM_VECTORS = GDA_SUMMED_BYTES / VECTOR_BYTES > 8 ? 8 : GDA_SUMMED_BYTES / VECTOR_BYTES };
enum { SUM_WIDTH = SUM_VECTORS * LANES };
// Float32 holds the sum of so many 16-bit integers exactly.
enum { MOST_SUMMED = 256 };

// The sums of some picked rows. Small integers are added as such, which spares converting each.
INLINE void sum_picked(const char *data, gda_type type, const uint16_t *picks, ptrdiff_t count,
                       const vreal *shifts, vreal *sums) {
    ptrdiff_t size = gda_type_size(type);
    vint wholes[SUM_VECTORS] = {0};
    for (ptrdiff_t i = 0; i < count; i++) {
        const char *row = data + picks[i] * (GDA_SUMMED_BYTES / sizeof(real)) * (size_t)size;
        UNROLL
        for (int v = 0; v < SUM_VECTORS; v++) {
            if (GDA_BITS == 32)
                wholes[v] += load_small_integers(row + v * LANES * size, type);
            else
                sums[v] += load_centred(row + v * LANES * size, type, splat(1), shifts[v]);
        }
    }
    UNROLL
    for (int v = 0; GDA_BITS == 32 && v < SUM_VECTORS; v++) sums[v] = from_integers(wholes[v]);
}

INLINE void sum_runs(const gda_label_tile *tile, gda_type type, ptrdiff_t column) {
    ptrdiff_t width = gda_min(SUM_WIDTH, tile->width - column);
    const char *data = tile->rows + column * gda_type_size(type);
    double shift[SUM_WIDTH] = {0};
    vreal shifts[SUM_VECTORS];
    memcpy(shift, tile->shift + column, (size_t)width * sizeof(double));
    for (int j = 0; j < SUM_WIDTH; j++) shifts[j / LANES][j % LANES] = (real)shift[j];
    for (ptrdiff_t run = 0, i = 0, count; run < tile->n_runs; run++) {
        double *restrict to = tile->sums + run * tile->stride + column;
        for (ptrdiff_t j = 0; j < width; j += GDA_PAD)
            prefetch((uintptr_t)(to + j) + 2 * (uintptr_t)tile->stride * sizeof(double));
        for (; (count = gda_min(tile->ends[run] - i, MOST_SUMMED)) > 0; i += count) {
            vreal sums[SUM_VECTORS] = {0};
            sum_picked(data, type, tile->picks + i, count, shifts, sums);
            real totals[SUM_WIDTH];
            UNROLL
            for (int v = 0; v < SUM_VECTORS; v++) store(totals + v * LANES, sums[v]);
            double unshifted = GDA_BITS == 32 ? (double)count : 0;
            if (width == SUM_WIDTH)
                for (int j = 0; j < SUM_WIDTH; j++) to[j] += totals[j] - unshifted * shift[j];
            else
                for (ptrdiff_t j = 0; j < width; j++) to[j] += totals[j] - unshifted * shift[j];
        }
    }
}

static void sum_by_label(const gda_label_tile *tile) {
    for (ptrdiff_t column = 0; column < tile->width; column += SUM_WIDTH) {
#if GDA_BITS == 32
        WITH_CONSTANT(which, tile->type - GDA_F16, 4, sum_runs(tile, GDA_F16 + which, column))
#else
        WITH_TYPE(type, tile->type, sum_runs(tile, type, column))
#endif
    }
}

#if GDA_BITS == 64
INLINE void square_rows(const gda_label_tile *tile, gda_type type, ptrdiff_t column,
                        ptrdiff_t n_rows, ptrdiff_t row_bytes, double *squares) {
    ptrdiff_t size = gda_type_size(type), width = gda_min(SUM_WIDTH, tile->width - column);
    vreal shifts[SUM_VECTORS] = {0}, sums[SUM_VECTORS] = {0};
    memcpy(shifts, tile->shift + column, (size_t)width * sizeof(double));
    for (const char *row = tile->rows + column * size; n_rows--; row += row_bytes) {
        UNROLL
        for (int v = 0; v < SUM_VECTORS; v++) {
            vreal gap = load_centred(row + v * LANES * size, type, splat(1), shifts[v]);
            sums[v] += gap * gap;
        }
    }
    double totals[SUM_WIDTH];
    UNROLL
    for (int v = 0; v < SUM_VECTORS; v++) store(totals + v * LANES, sums[v]);
    for (ptrdiff_t j = 0; j < width; j++) squares[column + j] += totals[j];
}

static void add_tile_squares(const gda_label_tile *tile, ptrdiff_t n_rows, ptrdiff_t row_bytes,
                             double *squares) {
    for (ptrdiff_t j = 0; j < tile->width; j += SUM_WIDTH) {
        if (tile->type == GDA_I16) // as traces are
            square_rows(tile, GDA_I16, j, n_rows, row_bytes, squares);
        else
            WITH_TYPE(type, tile->type, square_rows(tile, type, j, n_rows, row_bytes, squares))
    }
}
#endif

#endif
