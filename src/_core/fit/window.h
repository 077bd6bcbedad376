// Consecutive rows of a fit, each with its values adjacent, in order of class.
#ifndef GDA_WINDOW_H
#define GDA_WINDOW_H

#include "fit/accumulate.h"

typedef struct {
    gda_matrix x; // the caller's own rows, or `staged`
    ptrdiff_t first;
    int32_t *order; // rows of `x`, by code
    int32_t *ends;  // by code: where its rows end in `order`
    double *staged;
} gda_window;

gda_window gda_new_window(gda_arena *arena, const gda_fit_job *job, ptrdiff_t most_rows);

// Fill a window in three steps. Staging, which copies up to `most` of its rows from `start`, is
// only for a matrix that is described by columns.
void gda_place_window(const gda_fit_job *job, gda_window *rows, ptrdiff_t first, ptrdiff_t count);
void gda_stage_window(const gda_fit_job *job, const gda_window *rows, ptrdiff_t start,
                      ptrdiff_t most);
void gda_sort_window(const gda_fit_job *job, gda_window *rows);

#endif
