// Weighted means and centred scatter by class: their layout, and merging.
#ifndef GDA_SUMS_H
#define GDA_SUMS_H

#include "kernels/kernels.h"

typedef enum { GDA_PER_CLASS, GDA_POOLED, GDA_VARIANCES } gda_scatter_kind;

// With `stride` the number of features rounded up to GDA_PAD:
typedef struct {
    gda_scatter_kind kind;
    ptrdiff_t n_features, n_classes;
    double *weights; // [class][2]
    double *means;   // [class][2][stride]
    double *scatter; // [class, or 1 if pooled][n_features, or 1 for variances][stride]; lower half
} gda_sums;

static inline ptrdiff_t gda_stride(const gda_sums *sums) {
    return gda_round_up(sums->n_features, GDA_PAD);
}

static inline ptrdiff_t gda_matrix_size(const gda_sums *sums) {
    return (sums->kind == GDA_VARIANCES ? 1 : sums->n_features) * gda_stride(sums);
}

static inline ptrdiff_t gda_matrix_count(const gda_sums *sums) {
    return sums->kind == GDA_POOLED ? 1 : sums->n_classes;
}

static inline gda_class gda_class_of(const gda_sums *sums, ptrdiff_t k) {
    double *mean = sums->means + 2 * k * gda_stride(sums);
    return (gda_class){sums->weights + 2 * k, mean, mean + gda_stride(sums)};
}

static inline double *gda_scatter_of(const gda_sums *sums, ptrdiff_t k) {
    return sums->scatter + (sums->kind == GDA_POOLED ? 0 : k) * gda_matrix_size(sums);
}

// What multiplies rows. `kernels` is float64, and serves for all that `sums` does not.
typedef struct {
    const gda_fit_kernels *kernels;
    const gda_sum_kernels *sums;
    bool blas;
    // For float32, whose squares have little range: by column, powers of two that the rows are
    // multiplied by. The sums are then of those products. One that is beyond the `reach` of its
    // class's mean would round too much, and makes that mean NaN.
    const float *scale, *reach;
} gda_arithmetic;

static inline gda_arithmetic gda_in_float64(gda_arithmetic any) {
    return (gda_arithmetic){any.kernels, any.kernels->sums, any.blas, NULL, NULL};
}

gda_tile gda_new_tile(gda_arena *arena, const gda_sum_kernels *kernels, ptrdiff_t n_columns,
                      ptrdiff_t strip, ptrdiff_t depth);

// A tile, and the product that empties it into a scatter matrix.
typedef struct {
    gda_arithmetic arithmetic;
    gda_tile tile;
    gda_product *product;
    double *scatter; // where the rows now in the tile belong
} gda_product_queue;

gda_product_queue gda_new_queue(gda_arena *arena, gda_arithmetic arithmetic, const gda_sums *sums,
                                ptrdiff_t most_rows);
// Make room for rows that belong to `scatter`, and return for how many.
ptrdiff_t gda_queue_for(gda_product_queue *queue, double *scatter);
void gda_queue_flush(gda_product_queue *queue);

// What follows takes a float64 queue.

void gda_queue_row(gda_product_queue *queue, double *scatter, const double *row);
// to += from, for one matrix each
void gda_add_scatter(const gda_sums *sums, double *to, const double *from);

// Add class k of `other` to class slots[k] of `sums`; to class k if `slots` is NULL.
void gda_merge_through(gda_product_queue *queue, const gda_sums *sums, const gda_sums *other,
                       const ptrdiff_t *slots);

// Rows whose products add up to the scatter of some classes.
typedef struct {
    const double *values;    // [count][n_features]
    const ptrdiff_t *owners; // the class of each
    ptrdiff_t count;
} gda_scatter_rows;

// The same. If `other` has only variances and `sums` has matrices, `rows` are its scatter.
gda_status gda_merge(const gda_fit_kernels *kernels, bool blas, const gda_sums *sums,
                     const gda_sums *other, const ptrdiff_t *slots, gda_scatter_rows rows);

// False if a NaN, an infinity or an overflow has reached class k.
bool gda_class_is_finite(const gda_sums *sums, ptrdiff_t k);

// Write `factor` times the scatter of class k as a full, unpadded matrix.
void gda_export_scatter(const gda_sums *sums, ptrdiff_t k, double factor, double *matrix);

#endif
