// What the drivers may ask of the kernels. table.c fills these tables once for each
// instruction set and precision; a `void *` here points to numbers of that precision.
#ifndef GDA_KERNELS_H
#define GDA_KERNELS_H

#include "runtime/lookahead.h"

enum { GDA_SUMMARY_SIZE = 8, GDA_ROW_PAD = GDA_LINE / sizeof(float) };
// Scores in float32 are sums of sums, each of at most so many terms. A whitened coordinate can bear
// more, since the errors of its many neighbours average out.
enum { GDA_CHAIN = 32, GDA_LONG_CHAIN = 256 };

// Rows being scored. Every array is [feature or class][stride], so a vector's lanes are rows.
typedef struct {
    gda_selection rows;
    ptrdiff_t stride;
    void *features;
    void *norms; // squared length of each row of `features`
    void *scores;
    void *projected; // the features of scores that are linear in a few directions
    void *common;    // under a shared covariance, the term that all of a row's scores leave out
    void *totals;    // the scores with their offsets, which an output uses up; may be `scores`
    void *summary;   // GDA_SUMMARY_SIZE numbers for each row
    void *work;
    unsigned *doubts; // with several outputs: by vector, the lanes that any is unsure of
    bool few;         // too few rows to fill the lanes: put scores across them instead
    gda_lookahead ahead;
} gda_batch;

// The rounding error in a difference of two float32 scores, for a row of length n and scores that
// lie no more than g from `ceiling`. With d = root_base + root_per_norm n, it is
//     base + per_norm n + d (sqrt(g) + d) + per_gap g
typedef struct {
    double base, per_norm, root_base, root_per_norm, per_gap, ceiling;
} gda_error_bound;

// Values stand on an estimate of it. The order of classes stands on a proof.
typedef struct {
    gda_error_bound likely, certain;
    const float *shares; // if given, by class: how much of the likely error its score can have
} gda_errors;

// Classes so far apart that each row is scored from the mean of the nearest. Both matrices are
// [class][stride], in the units of the features.
typedef struct {
    const double *weights, *means, *offsets;
    ptrdiff_t n_classes, n_features, stride;
    // Within base + per_norm n of the best, a score from the common origin has too few digits.
    double base, per_norm;
} gda_anchors;

// What becomes of a row's scores.
typedef enum {
    GDA_SCORES,
    GDA_DISTANCES,  // -2 score
    GDA_DIFFERENCE, // the second score less the first
    GDA_LABEL,
    GDA_PROBA,
    GDA_LOG_PROBA,
    GDA_LOG_SUM,
    GDA_TOP,
    GDA_TYPICALITY,
} gda_output_kind;

// The others are the same whatever is added to all of a row's scores.
static inline bool gda_is_absolute(gda_output_kind kind) {
    return kind == GDA_SCORES || kind == GDA_DISTANCES || kind == GDA_LOG_SUM;
}

// A squared distance times `odds` is a chi-square of 2 a degrees of freedom over one of 2 b.
typedef struct {
    double odds, a, b, log_beta;
} gda_tail;

// Turns squared distances into the chances of larger ones, in place. Distance i follows
// `table[rows[i]]`, or `table[i]` if `rows` is NULL.
typedef void gda_tails(double *distances, const int32_t *rows, ptrdiff_t count,
                       const gda_tail *table, bool as_logs);

typedef struct {
    gda_output_kind kind;
    ptrdiff_t width;   // values, or labels, in a row of results
    ptrdiff_t spacing; // from one row of values to the next; at least `width`
    char *values;
    gda_type value_type; // GDA_F32 or GDA_F64
    char *labels;
    const char *label_table;
    ptrdiff_t label_size;
    bool labels_are_positions; // the table holds 0, 1, 2, ... as int64
    const void *gains; // if given, minus the costs that choose the class, as packed float64 weights
    // GDA_TYPICALITY:
    gda_tails *tails;
    const gda_tail *tail_table; // by class
    bool as_logs;
} gda_output;

enum { GDA_SUMMED_BYTES = 256 };

// A copy of some columns of some rows, each as many numbers as GDA_SUMMED_BYTES holds in the
// kernels' precision. Run k is the rows that `picks` lists up to `ends[k]`.
typedef struct {
    const char *rows;
    gda_type type;
    const double *shift;
    const uint16_t *picks;
    const int32_t *ends;
    ptrdiff_t width, n_runs, stride;
    double *sums; // [run][stride]
} gda_label_tile;

// Add the squares of all of a tile's rows, less its shift, to those of each column.
typedef void gda_tile_squares(const gda_label_tile *tile, ptrdiff_t n_rows, ptrdiff_t row_bytes,
                              double *squares);

typedef void gda_unpacked_linear(const gda_matrix *x, const void *scale, const void *shift,
                                 const void *weights, const void *intercepts, ptrdiff_t n_scores,
                                 gda_batch *batch);

typedef struct {
    ptrdiff_t size;  // bytes in a number
    ptrdiff_t lanes; // numbers in a vector
    ptrdiff_t tile;  // rows that one product holds in registers
    ptrdiff_t panel; // scores that it holds

    // Lay out (n_scores x depth) weights, times `column_scale`, for `linear` or `quadratic`.
    // Returns how many numbers that takes; with `packed` NULL it only counts.
    ptrdiff_t (*pack_weights)(const double *weights, ptrdiff_t n_scores, ptrdiff_t depth,
                              bool triangular, const double *column_scale, void *packed);
    // features = x scale - shift, transposed. `scale` and `shift` are padded to GDA_ROW_PAD.
    void (*pack_rows)(const gda_matrix *x, const void *scale, const void *shift, gda_batch *batch);
    // scores = weights features + intercepts
    void (*linear)(const void *weights, const void *intercepts, ptrdiff_t n_scores, ptrdiff_t depth,
                   gda_batch *batch);
    // Both of the above without the packed copy, for few scores: from rows of adjacent values,
    // with the weights as [vector][score][lane]; or from columns, with the weights packed.
    gda_unpacked_linear *dots, *linear_columns;
    // score = offset - |factor features - centre|^2 / 2, for a lower triangular factor
    void (*quadratic)(const void *factor, const void *centre, double offset, ptrdiff_t depth,
                      gda_batch *batch, void *score);
    // The same for a diagonal factor; NULL is the identity.
    void (*diagonal)(const void *factor, const void *centre, double offset, ptrdiff_t depth,
                     const gda_batch *batch, void *score);
    // totals = offsets + scores, or offsets + min(scores + common, 0). NULL offsets are zeros.
    void (*add_offsets)(const double *offsets, ptrdiff_t n_scores, bool with_common,
                        gda_batch *batch);
    // Write one output. Lists in `unsure` the rows that this precision cannot vouch for, as
    // picks from the batch's first row, and returns their number.
    ptrdiff_t (*finish)(gda_batch *batch, ptrdiff_t n_scores, const double *offsets,
                        const gda_errors *errors, const gda_output *output, int32_t *unsure);
    // The labels of some classes, one for each row, into one column of the results.
    void (*write_labels)(const int32_t *classes, ptrdiff_t column, gda_selection rows,
                         const gda_output *output);
    // Only in float64:
    gda_tails *f_tails;
    // Measure the scores from each row's anchor; and the features too, if `with_features`.
    void (*localise)(const gda_anchors *anchors, bool with_features, gda_batch *batch);
    // Of two rows that are padded to GDA_PAD.
    double (*dot)(const double *first, const double *second, ptrdiff_t count);
    // Add each run's rows to its sums. No score, but it too comes in both precisions.
    void (*sum_by_label)(const gda_label_tile *tile);
} gda_score_kernels;

// Rows as 16-bit integers, two to a word: a row is `step` times those, but for a `slip`.
typedef struct {
    float *words;                 // [row][n_words], padded to whole vectors
    float *steps, *norms, *slips; // by row; the last two are lengths
    float *staged;                // GDA_STAGED_ROWS of 2 n_words + GDA_ROW_PAD
    ptrdiff_t n_words;
} gda_rounded_rows;

enum { GDA_STAGED_ROWS = 192, GDA_ROW_LENGTH = 32700, GDA_MOST_LEADERS = 24 };

// Rounded rows in lanes, for the products: `features` is [word][stride], and the rest is by lane.
typedef struct {
    float *features;
    const float *steps, *norms, *slips;
    ptrdiff_t count, stride;
    gda_lookahead ahead;
} gda_rounded_batch;

// A row of rounded weights gives step (weights . row) + constant. For a class, that or its whitened
// row is out by no more than error + per_slip slip + per_norm norm.
typedef struct {
    float step, constant;
} gda_rounded_term;

typedef struct {
    float error, per_slip, per_norm, offset;
} gda_class_error;

// Bounds on scores, from products of 16-bit integers. Weights come in whole panels, each
// [word][panel]; in a triangle, it ends at its last row's diagonal.
typedef struct {
    ptrdiff_t lanes, tile, panel;
    // Of rows x scale - shift.
    void (*round_rows)(const gda_matrix *x, gda_selection rows, const float *scale,
                       const float *shift, const gda_rounded_rows *rounded);
    // The first `n_words` of some rows.
    void (*gather)(const gda_rounded_rows *rounded, gda_selection rows, ptrdiff_t n_words,
                   gda_rounded_batch *batch);
    // The most that each linear score can be, as [class][stride].
    void (*linear)(const float *weights, const gda_rounded_term *terms,
                   const gda_class_error *errors, ptrdiff_t n_panels, ptrdiff_t n_words,
                   gda_rounded_batch *batch, float *most);
    // Add to `squares` the whitened coordinates of these panels of a triangle, squared. Its first
    // `n_blank` rows are padding.
    void (*quadratic)(const float *weights, const gda_rounded_term *terms, ptrdiff_t first_panel,
                      ptrdiff_t end_panel, ptrdiff_t n_blank, gda_rounded_batch *batch,
                      float *squares);
    // The classes of each row's highest `scores`, as [place][stride] and highest first.
    void (*leaders)(const float *scores, ptrdiff_t n_classes, ptrdiff_t count, ptrdiff_t stride,
                    ptrdiff_t n_places, int32_t *classes);
    // For `lanes` rows: how many scores reach their floors, and as [lane][most] the first classes.
    void (*contenders)(const float *scores, ptrdiff_t n_classes, ptrdiff_t stride,
                       const float *floors, ptrdiff_t most, int32_t *counts, int32_t *classes);
} gda_screen_kernels;

// Centred rows on their way into a scatter matrix, cut into strips of columns: each strip is
// [capacity][strip] and contiguous. In the integer kernels, two rows make one of these.
typedef struct {
    void *data;
    ptrdiff_t n_columns, strip, capacity, count;
    double sign;                // of what the products add to the scatter
    const float *scale, *reach; // in float32, by column and padded: see gda_arithmetic
    double peak;                // of integers: the largest sum of the squares of a pair
    gda_lookahead ahead;
    gda_coming coming; // the products fetch all of these
    gda_coming_columns columns;
} gda_tile;

// Every strip's width divides this, and so the bounds of a block of a scatter matrix.
enum { GDA_BLOCK_SIDE = 48 };

typedef struct {
    ptrdiff_t first_row, end_row, first_column, end_column;
} gda_block;

// scatter += tile' tile, in a block's part of the lower triangle or of the diagonal.
typedef void gda_product(gda_tile *tile, gda_block block, double *scatter);

// One class's running totals. The mean is `mean + mean_low`, so that updates far smaller than a
// large offset are not lost. Both are padded with zeros to a multiple of GDA_PAD.
typedef struct {
    double *weight; // the sum of the weights, then of their squares
    double *mean, *mean_low;
} gda_class;

enum { GDA_PAD = GDA_LINE / sizeof(double) };

// From rows to scatter, with products in float64, in float32 or in integers.
typedef struct {
    gda_type type;       // of staged rows; a tile's numbers are of the same size
    ptrdiff_t strip;     // columns that one product holds
    ptrdiff_t depth;     // rows of a tile that it takes at its best
    ptrdiff_t step_rows; // rows that make one of the tile's

    // Copy x scale - shift into rows of `stride` numbers. Only columns can do without a scale.
    void (*stage)(const gda_matrix *x, gda_selection rows, const void *scale, const void *shift,
                  void *staged, ptrdiff_t stride);
    // Add picked rows of one class to its totals, and append to the tile the rows whose
    // products make up what they add to its scatter. `weights`, for float64 alone, is by pick;
    // after them it has room for as many again, both parts rounded up to GDA_PAD.
    // Integers are taken from a `mean` that stays as it is, and `mean_low` gains their sum.
    void (*absorb)(const gda_matrix *x, const int32_t *picks, double *weights, ptrdiff_t count,
                   gda_class totals, gda_tile *tile);
    gda_product *add_products;
} gda_sum_kernels;

enum { GDA_SIEVE_WIDTH = 4, GDA_SIEVE_CLASSES = 24, GDA_SIEVE_ROWS = 1008 };

// The sums of a window of very short rows, by code, and the room to find them.
// The padding of `means` must be zeros.
typedef struct {
    _Alignas(GDA_LINE) double columns[GDA_SIEVE_WIDTH][GDA_SIEVE_ROWS];
    double codes[GDA_SIEVE_ROWS], weights[GDA_SIEVE_ROWS];
    double means[GDA_SIEVE_CLASSES][2][GDA_PAD];
    double scatter[GDA_SIEVE_CLASSES][GDA_SIEVE_WIDTH][GDA_PAD];
    double weight[GDA_SIEVE_CLASSES][2];
    gda_lookahead ahead;
} gda_sieve;

// With v the diagonal of the inverse of the correlations r: sum v, max v, and sum v[i] r[i][j]^2
// v[j].
typedef struct {
    double total, largest, correlated;
} gda_inflation;

// `count` rows for each of many models. The steps are in numbers, and a step of 0 repeats.
typedef struct {
    double *data;
    ptrdiff_t count, model, row, column;
} gda_stack;

// What to find for each model, in `results` and in `values`.
typedef enum {
    GDA_MATRICES,        // the lower triangle
    GDA_SQUARED_NORM,    // nothing; the sum of the squared entries
    GDA_SOLVE,           // `vectors` times the inverse, both without units; 1, or 0 if singular
    GDA_SOLVE_AND_JUDGE, // the same; the least share of a variance that the others leave
    GDA_SPECTRUM,        // `vectors` along the eigenvectors; the eigenvalues, -1 for a unit of 0
    GDA_PRODUCTS,        // with no matrix: of each of the `vectors` with each of the first `rows`
} gda_many_kind;

enum { GDA_MOST_ROW_SETS = 2 };

// A model's matrix is the lower triangle of `base` less the products of its `rows`; or with no
// base, those products. If there are `units`, it is then multiplied by the first of its `weights`,
// gains the `diagonal` and the second weight times `common`, and has each column scaled.
typedef struct {
    gda_many_kind kind;
    ptrdiff_t n_models, order;
    int n_row_sets;
    gda_stack base, rows[GDA_MOST_ROW_SETS], weights, diagonal, units, vectors, results, values;
    const double *common;
} gda_many_job;

typedef struct {
    ptrdiff_t lanes, strip; // numbers in a vector; columns that one product holds

    const gda_sum_kernels *sums; // those of float64
    // Drop from `picks` the rows that hold a NaN and no infinity; returns how many are left.
    ptrdiff_t (*keep_complete)(const gda_matrix *x, int32_t *picks, ptrdiff_t count);
    // The sums of some consecutive rows alone. `codes` and `weights` are by row of `x`.
    void (*sieve)(const gda_matrix *x, gda_selection rows, const int32_t *codes,
                  const double *weights, ptrdiff_t n_codes, gda_sieve *sums);
    // Add `other` to `totals`, and append to the tile the row that their means' gap contributes.
    void (*join)(gda_class totals, gda_class other, gda_tile *tile);
    gda_product *add_squares;
    // Overwrite the lower triangle of a symmetric matrix with the inverse of its Cholesky factor;
    // false if it has none. With p the order rounded up to strips, `work` holds p (p + 2 strip).
    bool (*inverse_cholesky)(double *matrix, ptrdiff_t order, double *work);
    // For a scatter matrix with padded rows, and as much `work`: estimates of its variance
    // inflation. False if it is singular but for columns of zeros.
    bool (*probe)(const double *scatter, ptrdiff_t order, double *work, gda_inflation *inflation);
    // Do `many` models of a job, from `first` on, with so many numbers of aligned `work`.
    ptrdiff_t (*many)(const gda_many_job *job);
    ptrdiff_t (*many_work_size)(const gda_many_job *job);
    void (*fit_many)(const gda_many_job *job, ptrdiff_t first, double *work);
    gda_tile_squares *add_tile_squares;
} gda_fit_kernels;

#endif
