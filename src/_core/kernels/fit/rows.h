// Reading the rows of a fit, whose lanes are columns.
#ifndef GDA_ROWS_H
#define GDA_ROWS_H

#include "kernels/simd/stage.h"

// Run `statement` for each half of each of the `n_vectors`.
#define FOR_HALVES(v, h, statement)                                                                \
    UNROLL                                                                                         \
    for (int v = 0; v < n_vectors; v++) {                                                          \
        UNROLL                                                                                     \
        for (int h = 0; h < HALVES; h++) {                                                         \
            statement;                                                                             \
        }                                                                                          \
    }

INLINE const char *place_in_row(const gda_matrix *x, gda_type type, ptrdiff_t row, ptrdiff_t j,
                                bool near_end, spare_vector *spare) {
    const char *from = x->rows.data + row * x->rows.stride + j * gda_type_size(type);
    return near_end ? within(x, from, type, spare) : from;
}

// Columns j to j + LANES of a row, times `scale` and less `shift`. Lanes past the last column hold
// anything.
INLINE vreal load_from_row(const gda_matrix *x, gda_type type, ptrdiff_t row, ptrdiff_t j,
                           vreal scale, vreal shift, bool near_end) {
    spare_vector spare;
    return load_centred(place_in_row(x, type, row, j, near_end, &spare), type, scale, shift);
}

// Whether reading these rows in whole vectors would pass the end of the caller's memory.
static inline bool overshoots(const gda_matrix *x, const int32_t *picks, ptrdiff_t count) {
    int32_t lowest = picks[0], highest = picks[0];
    for (ptrdiff_t r = 0; r < count; r++) {
        lowest = picks[r] < lowest ? picks[r] : lowest;
        highest = picks[r] > highest ? picks[r] : highest;
    }
    const char *last = x->rows.data + (x->rows.stride < 0 ? lowest : highest) * x->rows.stride;
    return x->end - last < gda_round_up(x->n_columns, LANES) * gda_type_size(x->rows.type);
}

static inline real *tile_end(const gda_tile *tile, ptrdiff_t j) {
    return (real *)tile->data + (j / tile->strip * tile->capacity + tile->count) * tile->strip +
           j % tile->strip;
}

#endif
