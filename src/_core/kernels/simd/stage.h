// From any matrix to rows of adjacent values.
#ifndef GDA_STAGE_H
#define GDA_STAGE_H

#include "kernels/simd/columns.h"

// LANES rows of a group's columns.
INLINE void store_as_rows(vreal values[GROUP], real *to, ptrdiff_t stride) {
#if LANES > 8 // two squares side by side: the second has the later rows
    _Static_assert(LANES == 2 * GROUP, "a vector holds two rows of a group");
    transpose_squares(values, GROUP);
    UNROLL
    for (int r = 0; r < GROUP; r++, to = OPAQUE(to + stride)) {
        __m256 first = _mm512_castps512_ps256(values[r]);
        _mm256_storeu_ps(to, first);
        _mm256_storeu_ps(to + GROUP * stride, _mm512_extractf32x8_ps(values[r], 1));
    }
#else
    UNROLL
    for (int first = 0; first < GROUP; first += LANES) {
        real *row = to + first;
        transpose(values + first);
        UNROLL
        for (int r = 0; r < LANES; r++, row = OPAQUE(row + stride)) store(row, values[first + r]);
    }
#endif
}

INLINE void stage_row(const gda_matrix *x, gda_type type, const char *from, const real *scale,
                      const real *shift, real *to) {
    ptrdiff_t j = 0, p = x->n_columns, size = gda_type_size(type);
    spare_vector spare;
    for (; j + LANES <= p; j += LANES)
        store(to + j, load_centred(from + j * size, type, load(scale + j), load(shift + j)));
    if (j == p) return;
    from = within(x, from + j * size, type, &spare);
    store(to + j, first_lanes(load_centred(from, type, load(scale + j), load(shift + j)), p - j));
}

static void stage(const gda_matrix *x, gda_selection rows, const void *scale, const void *shift,
                  void *staged, ptrdiff_t stride) {
    if (!x->columns) {
        for (ptrdiff_t i = 0; i < rows.count; i++) {
            const char *from = x->rows.data + gda_selected_row(rows, i) * x->rows.stride;
            WITH_TYPE(type, x->rows.type,
                      stage_row(x, type, from, scale, shift, (real *)staged + i * stride))
        }
        return;
    }
    for (ptrdiff_t j = 0; j < x->n_columns; j += GROUP) {
        column_group group = open_group(x, rows, j, scale, shift);
        FOR_GROUP_ROWS(group, i, values,
                       store_as_rows(values, (real *)staged + i * stride + j, stride))
    }
}

#endif
