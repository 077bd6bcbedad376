// The sum of each class's rows, under many labellings of the same rows.
#ifndef GDA_LABEL_SUMS_H
#define GDA_LABEL_SUMS_H

#include "kernels/simd/convert.h"

enum { SUM_VECTORS = GDA_SUMMED_BYTES / VECTOR_BYTES > 8 ? 8 : GDA_SUMMED_BYTES / VECTOR_BYTES };
// Float32 holds the sum of so many 16-bit integers exactly.
enum { MOST_SUMMED = 256 };

INLINE void sum_runs(const gda_label_tile *tile, gda_type type, ptrdiff_t column) {
    ptrdiff_t size = gda_type_size(type),
              width = gda_min(SUM_VECTORS * LANES, tile->width - column);
    const char *data = tile->rows + column * size;
    const double *shift = tile->shift + column;
    vreal shifts[SUM_VECTORS] = {0};
    for (int j = 0; j < SUM_VECTORS * LANES; j++)
        shifts[j / LANES][j % LANES] = GDA_BITS == 64 && j < width ? (real)shift[j] : 0;
    for (ptrdiff_t run = 0, i = 0; run < tile->n_runs; run++) {
        double *to = tile->sums + run * tile->stride + column;
        while (i < tile->ends[run]) {
            vreal sums[SUM_VECTORS] = {0};
            ptrdiff_t count = gda_min(tile->ends[run] - i, MOST_SUMMED);
            for (ptrdiff_t end = i + count; i < end; i++) {
                const char *row =
                    data + tile->picks[i] * (GDA_SUMMED_BYTES / sizeof(real)) * (size_t)size;
                UNROLL
                for (int v = 0; v < SUM_VECTORS; v++)
                    sums[v] += load_centred(row + v * LANES * size, type, splat(1),
                                            GDA_BITS == 64 ? shifts[v] : splat(0));
            }
            real totals[SUM_VECTORS * LANES];
            UNROLL
            for (int v = 0; v < SUM_VECTORS; v++) store(totals + v * LANES, sums[v]);
            for (ptrdiff_t j = 0; j < width; j++)
                to[j] += GDA_BITS == 64 ? totals[j] : totals[j] - (double)count * shift[j];
        }
    }
}

static void sum_by_label(const gda_label_tile *tile) {
    for (ptrdiff_t column = 0; column < tile->width; column += SUM_VECTORS * LANES) {
#if GDA_BITS == 32
        WITH_CONSTANT(which, tile->type - GDA_F16, 4, sum_runs(tile, GDA_F16 + which, column))
#else
        WITH_TYPE(type, tile->type, sum_runs(tile, type, column))
#endif
    }
}

#endif
