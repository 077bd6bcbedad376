// From a batch, whose lanes are rows, to the caller's arrays.
#ifndef GDA_WRITE_H
#define GDA_WRITE_H

#include "kernels/simd/shuffle.h"

INLINE void copy_values(const real *from, ptrdiff_t count, const gda_output *output, ptrdiff_t at) {
    if (output->value_type == REAL_TYPE) {
        memcpy((real *)output->values + at, from, (size_t)count * sizeof(real));
    } else { // only float64 arithmetic serves results of the other type
        for (ptrdiff_t j = 0; j < count; j++) ((float *)output->values)[at + j] = (float)from[j];
    }
}

// Values to write: column k of row i is `data[k stride + i] gains[i] + shifts[i]`.
typedef struct {
    const real *data, *gains, *shifts;
    ptrdiff_t stride, width, spacing;
} value_columns;

// LANES rows of few columns fill as many whole vectors.
INLINE void interleave_short(value_columns from, int width, ptrdiff_t i, real *to) {
    vreal values[SHORT_ROW], gain = load(from.gains + i), shift = load(from.shifts + i);
    UNROLL
    for (int k = 0; k < width; k++)
        values[k] = load(from.data + k * from.stride + i) * gain + shift;
    UNROLL
    for (int v = 0; v < width; v++) {
        vbits place = LANE_NUMBERS + v * LANES;
        store(to + v * LANES, permute_few(values, width, place % width * LANES + place / width));
    }
}

// Whole vectors are stored, last columns first, so that what spills into the next row is
// overwritten later. The last row spills by less than a vector.
INLINE void interleave_long(value_columns from, ptrdiff_t i, real *to) {
    vreal gain = load(from.gains + i), shift = load(from.shifts + i);
    for (ptrdiff_t first = (from.width - 1) / LANES * LANES; first >= 0; first -= LANES) {
        vreal square[LANES];
        const real *column = from.data + first * from.stride + i;
        real *row = to + first;
        UNROLL
        for (int k = 0; k < LANES; k++, column = OPAQUE(column + from.stride))
            square[k] = first + k < from.width ? load(column) * gain + shift : gain;
        transpose(square);
        UNROLL
        for (int r = 0; r < LANES; r++, row = OPAQUE(row + from.spacing)) store(row, square[r]);
    }
}

// Rows `start` to `end`, in whole vectors.
PASS void interleave(value_columns from, ptrdiff_t start, ptrdiff_t end, real *to) {
    if (from.width <= SHORT_ROW) {
        WITH_CONSTANT(width, from.width, SHORT_ROW,
                      for (ptrdiff_t i = start; i < end; i += LANES, to += LANES * width)
                          interleave_short(from, width, i, to))
    } else {
        for (ptrdiff_t i = start; i < end; i += LANES, to += LANES * from.spacing)
            interleave_long(from, i, to);
    }
}

// Straight into the results where nothing can spill past the batch; else by way of `spare`.
static void write_values(value_columns from, gda_selection rows, const gda_output *output,
                         real *spare) {
    ptrdiff_t width = from.width, spacing = from.spacing, direct = 0;
    bool spills = width > SHORT_ROW && width % LANES, are_adjacent = spacing == width;
    if (output->value_type == REAL_TYPE && !rows.picks &&
        (are_adjacent || (width > SHORT_ROW && !spills))) {
        direct = gda_max(0, rows.count - (spills ? gda_ceil_div(LANES, width) : 0)) / LANES * LANES;
        interleave(from, 0, direct, (real *)output->values + rows.first * spacing);
    }
    from.spacing = width;
    for (ptrdiff_t i = direct; i < rows.count; i += LANES) {
        ptrdiff_t count = gda_min(LANES, rows.count - i),
                  run = rows.picks || !are_adjacent ? 1 : count;
        interleave(from, i, i + LANES, spare);
        for (ptrdiff_t r = 0; r < count; r += run)
            copy_values(spare + r * width, run * width, output,
                        gda_selected_row(rows, i + r) * spacing);
    }
}

INLINE void copy_labels(const int32_t *classes, gda_selection rows, ptrdiff_t size,
                        const char *table, char *to, ptrdiff_t spacing) {
    for (ptrdiff_t i = 0; i < rows.count; i++)
        memcpy(to + gda_selected_row(rows, i) * spacing, table + classes[i] * size, (size_t)size);
}

PASS void write_labels(const int32_t *classes, ptrdiff_t column, gda_selection rows,
                       const gda_output *output) {
    ptrdiff_t size = output->label_size, spacing = output->width * size;
    const char *table = output->label_table;
    char *to = output->labels + column * size;
    if (output->labels_are_positions && output->width == 1 && !rows.picks) {
        int64_t *positions = (int64_t *)output->labels + rows.first;
        for (ptrdiff_t i = 0; i < rows.count; i++) positions[i] = classes[i];
    } else if (size <= 8) {
        WITH_CONSTANT(bytes, size, 8, copy_labels(classes, rows, bytes, table, to, spacing))
    } else {
        copy_labels(classes, rows, size, table, to, spacing);
    }
}

#endif
