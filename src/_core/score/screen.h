// Labels and top classes from bounds on the scores, with exact scores only for the classes in
// doubt.
#ifndef GDA_SCREEN_H
#define GDA_SCREEN_H

#include "score/score.h"

typedef struct gda_screening gda_screening; // what one thread needs

// Rows in a task.
ptrdiff_t gda_screened_rows(const gda_score_job *job, int n_threads);
gda_screening *gda_new_screening(gda_arena *arena, const gda_score_job *job, ptrdiff_t task_rows,
                                 int n_threads);
// Write the results of a range of rows, with the help of a `float64` batch. Returns those of them
// that must be scored in full.
gda_selection gda_screen_rows(gda_screening *own, gda_selection rows, gda_batch *float64);
void gda_add_screening_cost(const gda_screening *own, gda_screen_cost *cost);

#endif
