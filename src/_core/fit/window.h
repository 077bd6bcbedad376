// Consecutive rows of a fit, each with its values adjacent, in order of class.
#ifndef GDA_WINDOW_H
#define GDA_WINDOW_H

#include "fit/accumulate.h"

typedef struct {
    gda_matrix x; // the caller's own rows, or `staged`
    ptrdiff_t first;
    int32_t *order; // rows of `x`, by code
    int32_t *ends;  // by code: where its rows end in `order`
    char *staged;
} gda_window;

gda_window gda_new_window(gda_arena *arena, const gda_fit_job *job, ptrdiff_t most_rows);

// Fill a window in three steps. Staging, which copies up to `most` of its rows from `start`, is
// only for a matrix that is described by columns.
void gda_place_window(const gda_fit_job *job, gda_window *rows, ptrdiff_t first, ptrdiff_t count);
void gda_stage_window(const gda_fit_job *job, const gda_window *rows, ptrdiff_t start,
                      ptrdiff_t most);
void gda_sort_window(const gda_fit_job *job, gda_window *rows);
// The same three, with the staging on several threads.
void gda_fill_window(const gda_fit_job *job, gda_window *rows, ptrdiff_t first, ptrdiff_t most,
                     int n_threads);

// Bytes in a row of a window.
ptrdiff_t gda_row_bytes(const gda_fit_job *job);
// Rows in a window that all threads share.
ptrdiff_t gda_shared_rows(const gda_fit_job *job);

// Copy the weights of some rows; false if one of them is negative or not finite.
bool gda_pick_weights(const double *weights, const int32_t *picks, ptrdiff_t count, double *picked);
bool gda_are_weights(const double *weights, ptrdiff_t count);

#endif
