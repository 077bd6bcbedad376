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

#endif
