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

// The largest of each over the classes, in the units of the features. The `factor` of a triangle is
// its Frobenius norm, and that of a diagonal its largest entry.
typedef struct {
    double weights, intercept, factor, centre, offset, ceiling;
    double coherence; // the share of their worst that roundings may reach, if terms are alike
} gda_sizes;

// Parameters in one precision, laid out for one table of kernels, or as plain matrices for BLAS.
typedef struct gda_plan {
    const gda_score_kernels *kernels;
    bool blas;
    gda_form form;
    ptrdiff_t n_features, n_scores;
    const void *scale, *shift, *weights, *intercepts, *whiteners, *centres;
    const void *dot_weights; // if given, a linear plan's weights as `dots` takes them
    bool fixes_first;        // a linear plan's first score is 0, and has no weights
    // If given, a linear plan whose scores stand for the features under the `weights`.
    const struct gda_plan *projection;
    // If these have weights, the `intercepts` lack the offsets, and the `shift` is 0.
    gda_anchors anchors;
    ptrdiff_t whitener_size; // numbers in each of `whiteners`
    const double *offsets;
    gda_error_bound error; // of float32: as estimated, and what a proof starts from
    gda_sizes sizes;
    const float *shares; // for gda_errors
} gda_plan;

enum { GDA_STAGES = 5 };

// A linear or quadratic plan in 16-bit integers, which rules classes out.
typedef struct {
    const gda_screen_kernels *kernels;
    const gda_sum_kernels *float64; // stages the rows that need exact scores
    const float *scale, *shift, *weights;
    const gda_rounded_term *terms; // by row of the weights, in whole panels
    const gda_class_error *errors; // by class, the same
    const double *exact;           // linear weights as [class][padded], for the float64 plan
    const float *heights;          // by class: the offset that suits its first stage alone
    ptrdiff_t class_size;          // words in a class's triangle
    ptrdiff_t ends[GDA_STAGES];    // its panels up to each stage
} gda_screen;

// Multiplications that screening has cost: in integers, and in float64.
typedef struct {
    double rounded, exact;
} gda_screen_cost;

typedef struct {
    const gda_matrix *x;
    const gda_plan *float64;
    const gda_plan *float32; // if given, it goes first and float64 redoes the rows it is unsure of
    // If given, it goes first instead; for labels and top classes alone. It `prunes` the classes of
    // a quadratic plan in stages, and adds to the `cost`.
    const gda_screen *screen;
    bool prunes;
    gda_screen_cost *cost;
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

// In scoring a row.
ptrdiff_t gda_multiplications(const gda_plan *plan);

// Roughly, processor cycles to score a row.
double gda_score_cycles(const gda_plan *plan);

#endif
