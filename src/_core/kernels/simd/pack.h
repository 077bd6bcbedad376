// Putting rows and weights in the order in which the products read them.
#ifndef GDA_PACK_H
#define GDA_PACK_H

#include "kernels/simd/columns.h"

// Outputs are taken a panel at a time. The odd ones come first, where a triangle is shallowest.
static inline ptrdiff_t first_panel_width(ptrdiff_t n_scores) { return (n_scores - 1) % PANEL + 1; }

// Each panel is [depth][PANEL]; in a triangle it ends at its last row's diagonal.
static ptrdiff_t pack_weights(const double *weights, ptrdiff_t n_scores, ptrdiff_t depth,
                              bool triangular, const double *column_scale, void *packed) {
    real *to = packed;
    ptrdiff_t used = 0;
    for (ptrdiff_t first = 0, end = first_panel_width(n_scores); first < n_scores;
         first = end, end += PANEL) {
        ptrdiff_t panel_depth = triangular ? end : depth;
        for (ptrdiff_t j = 0; to && j < panel_depth; j++)
            for (ptrdiff_t k = first; k < first + PANEL; k++)
                *to++ = k < end ? (real)(weights[k * depth + j] * column_scale[j]) : 0;
        used += panel_depth * PANEL;
    }
    return used;
}

// The sum of squares of the first `count` of `most` columns, which are stored if `to` is given.
INLINE vreal keep_columns(const vreal *columns, int most, ptrdiff_t count, real *to,
                          ptrdiff_t stride) {
    vreal squares = {0};
    UNROLL
    for (int j = 0; j < most; j++) {
        if (j >= count) break;
        if (to) store(to, columns[j]), to = OPAQUE(to + stride);
        squares += columns[j] * columns[j];
    }
    return squares;
}

// The first `count` rows, which are consecutive and can be read in whole vectors.
INLINE void pack_regular_rows(const gda_matrix *x, gda_type type, const real *scale,
                              const real *shift, gda_batch *batch, ptrdiff_t count) {
    gda_lookahead ahead = batch->ahead;
    ptrdiff_t n_columns = x->n_columns, row_stride = x->rows.stride, stride = batch->stride;
    const char *rows = x->rows.data + batch->rows.first * row_stride;
    real *features = batch->features, *norms = batch->norms;
    for (ptrdiff_t i = 0; i < count; i += LANES, rows += LANES * row_stride) {
        vreal norm = {0}, square[LANES];
        for (ptrdiff_t j = 0; j < n_columns; j += LANES) {
            const char *from = rows + j * gda_type_size(type);
            UNROLL
            for (int r = 0; r < LANES; r++, from = OPAQUE(from + row_stride)) {
                square[r] = load_centred(from, type, load(scale + j), load(shift + j));
                fetch_a_vector(&ahead, type);
            }
            transpose(square);
            norm += keep_columns(square, LANES, n_columns - j, features + j * stride + i, stride);
        }
        store(norms + i, norm);
    }
    batch->ahead = ahead;
}

// The same for rows of `width` numbers with no gaps: LANES of them fill `width` vectors.
INLINE void pack_short_rows(const gda_matrix *x, gda_type type, int width, const real *scale,
                            const real *shift, gda_batch *batch, ptrdiff_t count) {
    gda_lookahead ahead = batch->ahead;
    const char *from = x->rows.data + batch->rows.first * x->rows.stride;
    real *features = batch->features, *norms = batch->norms;
    ptrdiff_t stride = batch->stride;
    vreal scales[SHORT_ROW], shifts[SHORT_ROW], mixed[SHORT_ROW], square[LANES];
    UNROLL
    for (int v = 0; v < width; v++) {
        vbits columns = (LANE_NUMBERS + v * LANES) % width;
        scales[v] = permute(load(scale), load(scale), columns);
        shifts[v] = permute(load(shift), load(shift), columns);
    }
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        UNROLL
        for (int v = 0; v < width; v++, from += LANES * gda_type_size(type)) {
            fetch_a_vector(&ahead, type);
            mixed[v] = load_centred(from, type, scales[v], shifts[v]);
        }
        UNROLL
        for (int j = 0; j < width; j++)
            square[j] = permute_few(mixed, width, LANE_NUMBERS * width + j);
        store(norms + i, keep_columns(square, LANES, width, features + i, stride));
    }
    batch->ahead = ahead;
}

// Picked rows, the last few of a batch, or those at the very end of the caller's memory.
static void pack_any_rows(const gda_matrix *x, const real *scale, const real *shift,
                          const gda_batch *batch, ptrdiff_t i) {
    ptrdiff_t count = gda_min(LANES, batch->rows.count - i);
    real *to = (real *)batch->features + i;
    vreal norm = {0}, rows[LANES] = {0};
    for (ptrdiff_t j = 0; j < x->n_columns; j += LANES) {
        for (ptrdiff_t r = 0; r < count; r++) {
            spare_vector spare;
            const char *row = x->rows.data + gda_selected_row(batch->rows, i + r) * x->rows.stride;
            const char *from =
                within(x, row + j * gda_type_size(x->rows.type), x->rows.type, &spare);
            rows[r] = load_centred(from, x->rows.type, load(scale + j), load(shift + j));
        }
        vreal square[LANES];
        UNROLL
        for (int r = 0; r < LANES; r++) square[r] = rows[r];
        transpose(square);
        norm +=
            keep_columns(square, LANES, x->n_columns - j, to + j * batch->stride, batch->stride);
    }
    store((real *)batch->norms + i, norm);
}

// How many rows from the batch's start pack_regular_rows may take.
static ptrdiff_t regular_rows(const gda_matrix *x, gda_selection rows) {
    ptrdiff_t reach = gda_round_up(x->n_columns, LANES) * gda_type_size(x->rows.type);
    const char *first = x->rows.data + rows.first * x->rows.stride;
    if (rows.picks || x->end - first < reach) return 0;
    ptrdiff_t count = rows.count / LANES * LANES;
    while (count && x->end - (first + (count - 1) * x->rows.stride) < reach) count -= LANES;
    return count;
}

static inline bool has_short_rows(const gda_matrix *x) {
    return x->n_columns <= SHORT_ROW &&
           x->rows.stride == x->n_columns * gda_type_size(x->rows.type);
}

PASS void pack_columns(const gda_matrix *x, const real *scale, const real *shift,
                       const gda_batch *batch) {
    ptrdiff_t stride = batch->stride;
    real *norms = batch->norms;
    for (ptrdiff_t j = 0; j < x->n_columns; j += GROUP) {
        column_group group = open_group(x, batch->rows, j, scale, shift);
        real *to = (real *)batch->features + j * stride;
        FOR_GROUP_ROWS(group, i, z, {
            vreal squares = keep_columns(z, GROUP, group.width, to + i, stride);
            store(norms + i, j ? load(norms + i) + squares : squares);
        })
    }
}

static void pack_rows(const gda_matrix *x, const void *scale, const void *shift, gda_batch *batch) {
    if (x->columns) {
        pack_columns(x, scale, shift, batch);
        return;
    }
    ptrdiff_t regular = regular_rows(x, batch->rows);
    if (has_short_rows(x)) {
        WITH_CONSTANT(width, x->n_columns, SHORT_ROW,
                      WITH_TYPE(type, x->rows.type,
                                pack_short_rows(x, type, width, scale, shift, batch, regular)))
    } else {
        WITH_TYPE(type, x->rows.type, pack_regular_rows(x, type, scale, shift, batch, regular))
    }
    for (ptrdiff_t i = regular; i < batch->rows.count; i += LANES)
        pack_any_rows(x, scale, shift, batch, i);
}

#endif
