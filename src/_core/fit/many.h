// Drivers for many models in one call.
#ifndef GDA_MANY_H
#define GDA_MANY_H

#include "kernels/kernels.h"

gda_status gda_fit_many(const gda_fit_kernels *kernels, const gda_many_job *job, int n_threads);

// The sums by class of the same rows, under several labellings.
typedef struct {
    // Float32's kernels may serve integers of up to 16 bits, which they sum exactly, and then
    // shift.
    const gda_score_kernels *kernels;
    const gda_matrix *x;  // with adjacent values
    const double *shift;  // what to take off each column first
    const int32_t *codes; // [labelling][row], each below n_classes
    ptrdiff_t n_labellings, n_classes;
    double *sums;    // [labelling][class][column], which is added to
    double *squares; // if given, by column: gains those of all the rows, through this
    gda_tile_squares *add_squares;
    int n_threads;
} gda_label_job;

gda_status gda_sum_by_label(const gda_label_job *job);

// Row i of `results` is row `picks[i]` of `values`, less row `codes[i]` of `centres`, times
// `units`. `squares` gets the sum of those rows' squares. All but `values` have adjacent models.
typedef struct {
    ptrdiff_t n_models, order;
    gda_stack values, centres, units, results, squares;
    const ptrdiff_t *picks, *codes;
} gda_centring_job;

void gda_centre_many(const gda_centring_job *job, int n_threads);

#endif
