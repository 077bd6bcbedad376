// One batch of rows under one plan: from the caller's rows to scores, and on to the outputs.
#ifndef GDA_BATCH_H
#define GDA_BATCH_H

#include "score/score.h"

// For up to `most_rows`, though fewer if they would not stay in cache.
ptrdiff_t gda_batch_rows(const gda_matrix *x, const gda_plan *plan, ptrdiff_t most_rows);
gda_batch gda_new_batch(gda_arena *arena, const gda_score_job *job, const gda_plan *plan,
                        ptrdiff_t rows);

void gda_compute_scores(const gda_matrix *x, const gda_plan *plan, gda_batch *batch);
// One of them, for a plan of distances and a batch that has its features.
void gda_score_class(const gda_plan *plan, ptrdiff_t k, gda_batch *batch, void *score);

// For a float32 plan.
gda_errors gda_errors_of(const gda_matrix *x, const gda_plan *plan, bool few);

// Lists in `unsure` the rows that any output is unsure of, and returns their number.
ptrdiff_t gda_write_outputs(const gda_score_job *job, const gda_plan *plan, gda_batch *batch,
                            const gda_errors *errors, int32_t *unsure);

static inline gda_selection gda_slice(gda_selection rows, ptrdiff_t start, ptrdiff_t most) {
    ptrdiff_t count = gda_min(most, rows.count - start);
    if (rows.picks) return (gda_selection){rows.first, count, rows.picks + start};
    return (gda_selection){rows.first + start, count, NULL};
}

#endif
