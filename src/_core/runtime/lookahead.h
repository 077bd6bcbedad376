// Overlapping memory with arithmetic. While kernels work on some rows they fetch the next ones,
// in address order and a step at a time, since a burst of requests would stall them.
#ifndef GDA_LOOKAHEAD_H
#define GDA_LOOKAHEAD_H

#include "runtime/matrix.h"
#include "runtime/util.h"

typedef struct {
    uintptr_t next;
    ptrdiff_t step; // bytes
} gda_lookahead;

// Chooses the step, from how many steps the kernels took over the rows before.
typedef struct {
    uintptr_t start;
    ptrdiff_t bytes;
} gda_pacer;

// Call before each run of rows. `pacer` starts as zeros.
static inline void gda_pace(gda_pacer *pacer, gda_lookahead *ahead, const gda_matrix *x,
                            gda_selection rows) {
    ptrdiff_t stride = x->columns || rows.picks ? 0 : x->rows.stride;
    if (stride <= 0 || stride > 2 * x->n_columns * gda_type_size(x->rows.type)) {
        *ahead = (gda_lookahead){(uintptr_t)x, 0}; // the next rows are not one stretch of memory
        return;
    }
    uintptr_t first = (uintptr_t)x->rows.data + (uintptr_t)(rows.first * stride);
    ptrdiff_t step = GDA_LINE / 4, covered = (ptrdiff_t)(ahead->next - pacer->start);
    if (pacer->bytes && covered)
        step = gda_min(GDA_LINE, gda_ceil_div(ahead->step * pacer->bytes, covered));
    if (first != pacer->start) // nothing has asked for these rows yet
        for (ptrdiff_t at = 0; at < gda_min(rows.count * stride, 1 << 17); at += GDA_LINE)
            __builtin_prefetch((const void *)(first + (uintptr_t)at));
    pacer->bytes = rows.count * stride;
    pacer->start = first + (uintptr_t)pacer->bytes;
    *ahead = (gda_lookahead){pacer->start, step};
}

// The same for a matrix that is described by columns: a stretch of each in turn.
typedef struct {
    const gda_run *column, *end;
    gda_selection rows;
} gda_coming_columns;

// Aim at the next column, to cover it in so many fetches.
static inline void gda_aim(gda_lookahead *ahead, gda_coming_columns *coming, ptrdiff_t n_fetches) {
    ahead->step = 0;
    if (coming->column == coming->end) return;
    gda_run column = *coming->column++;
    ahead->next = (uintptr_t)column.data + (uintptr_t)(coming->rows.first * column.stride);
    ahead->step =
        gda_clamp(gda_ceil_div(coming->rows.count * column.stride, n_fetches), 0, GDA_LINE);
}

// The same for picked rows, which lie scattered: they are fetched a few lines at a time.
typedef struct {
    gda_run rows;
    const int32_t *picks, *end;
    ptrdiff_t row_bytes, fetched; // of the first pick
} gda_coming;

static inline gda_coming gda_coming_rows(const gda_matrix *x, const int32_t *picks,
                                         const int32_t *end) {
    return (gda_coming){x->rows, picks, end, x->n_columns * gda_type_size(x->rows.type), 0};
}

static inline void gda_fetch_lines(gda_coming *shared, ptrdiff_t n_lines) {
    gda_coming rows = *shared;
    for (; n_lines > 0 && rows.picks != rows.end; n_lines--) {
        uintptr_t row = (uintptr_t)(rows.rows.data + *rows.picks * rows.rows.stride);
        __builtin_prefetch((const void *)(row + (uintptr_t)rows.fetched), 0, 2);
        if ((rows.fetched += GDA_LINE) >= rows.row_bytes + (ptrdiff_t)(row % GDA_LINE))
            rows.picks++, rows.fetched = 0;
    }
    shared->picks = rows.picks, shared->fetched = rows.fetched;
}

#endif
