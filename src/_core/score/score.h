// The scoring driver: rows and a plan in, results out.
#ifndef GDA_SCORE_H
#define GDA_SCORE_H

#include "kernels/kernels.h"

// How score k follows from the features z = x scale - shift.
typedef enum {
    GDA_LINEAR,    // weights[k] z + intercepts[k]
    GDA_QUADRATIC, // offsets[k] - |whiteners[k] z - centres[k]|^2 / 2
    GDA_DIAGONAL,  // the same with diagonal whiteners
    GDA_SHARED, // offsets[k] + weights[k] z + intercepts[k] - |whiteners[0] z - centres[0]|^2 / 2
    GDA_GIVEN,  // offsets[k] + z[k]: the rows are scores already
} gda_form;

// Parameters in one precision, laid out for one table of kernels, or as plain matrices for BLAS.
typedef struct {
    const gda_score_kernels *kernels;
    bool blas;
    gda_form form;
    ptrdiff_t n_features, n_scores;
    const void *scale, *shift, *weights, *intercepts, *whiteners, *centres;
    const void *dot_weights; // if given, a linear plan's weights as `dots` takes them
    ptrdiff_t whitener_size; // numbers in each of `whiteners`
    const double *offsets;
    gda_error_bound error;
} gda_plan;

typedef struct {
    const gda_matrix *x;
    const gda_plan *float64;
    const gda_plan *float32; // if given, it goes first and float64 redoes the rows it is unsure of
    const gda_output *outputs; // all made from the same scores
    int n_outputs;
    // Set to 1 for each row that has no result, being not finite or too large. If NULL, the
    // first such row stops the work.
    uint8_t *unscored;
    bool whole; // these are all the caller's rows, so results may depend on how few they are
    int n_threads;
} gda_score_job;

// GDA_BAD_VALUE if any row was left unscored.
gda_status gda_score(const gda_score_job *job);

// Whether `dots` is faster than packing rows for `linear`.
bool gda_suits_dots(const gda_score_kernels *kernels, ptrdiff_t n_features, ptrdiff_t n_scores);

// Roughly, processor cycles to score a row.
double gda_score_cycles(const gda_plan *plan);

#endif
