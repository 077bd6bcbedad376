// The ways to share a fit among threads. Each adds the rows of a job to its sums.
#ifndef GDA_SCHEDULES_H
#define GDA_SCHEDULES_H

#include "fit/accumulate.h"

// For narrow rows: each thread has some of them.
gda_status gda_add_in_parts(const gda_fit_job *job, int n_threads, ptrdiff_t *n_skipped);
// For wide rows: each thread has some of the scatter.
gda_status gda_add_in_blocks(const gda_fit_job *job, int n_threads, ptrdiff_t *n_skipped);

// With no rows yet.
void gda_start_class(const gda_fit_job *job, gda_class totals, ptrdiff_t code);

#endif
