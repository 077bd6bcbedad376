// The caller's rows, described where they lie. Nothing here owns memory.
#ifndef GDA_MATRIX_H
#define GDA_MATRIX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    GDA_F64,
    GDA_I64,
    GDA_U64,
    GDA_F32,
    GDA_I32,
    GDA_U32,
    GDA_F16,
    GDA_I16,
    GDA_U16,
    GDA_I8,
    GDA_U8,
} gda_type;

static inline ptrdiff_t gda_type_size(gda_type type) {
    return type < GDA_F32 ? 8 : type < GDA_F16 ? 4 : type < GDA_I8 ? 2 : 1;
}

// Evenly spaced items: the values of a column, or the rows of a matrix.
typedef struct {
    const char *data;
    ptrdiff_t stride; // bytes
    gda_type type;
} gda_run;

typedef struct {
    ptrdiff_t n_rows, n_columns;
    const gda_run *columns; // NULL if the values of a row are adjacent, as `rows` then describes
    gda_run rows;
    const char *end; // of the memory that `rows` spans: a vector load may overshoot up to here
} gda_matrix;

// Some of a matrix's rows: a range, or picks counted from `first`.
typedef struct {
    ptrdiff_t first, count;
    const int32_t *picks;
} gda_selection;

static inline ptrdiff_t gda_selected_row(gda_selection rows, ptrdiff_t i) {
    return rows.first + (rows.picks ? rows.picks[i] : i);
}

#endif
