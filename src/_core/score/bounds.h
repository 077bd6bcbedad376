// For a chunk of rows: the most that each score can be, and the floor that it must reach to matter.
#ifndef GDA_BOUNDS_H
#define GDA_BOUNDS_H

#include "score/score.h"

typedef struct {
    const gda_score_job *job;
    ptrdiff_t n_leaders; // the classes that are put in order
    float reach;         // further below the best, a class has no part in a probability
    ptrdiff_t stride, count;
    float *most, *squares; // [class][stride]; the second are the distances so far
    float *floors;
    int32_t *leaders, *picks;
    gda_rounded_rows rounded;
    gda_rounded_batch batch;
    float *picked_steps, *picked_squares;
    gda_pacer pacer;
    double multiplications;
} gda_bounds;

gda_bounds gda_new_bounds(gda_arena *arena, const gda_score_job *job, ptrdiff_t most_rows,
                          int n_threads);
// For up to `stride` rows.
void gda_find_bounds(gda_bounds *own, gda_selection rows);

#endif
