// The translation unit of the floating-point kernels. The build compiles it once for each
// instruction set (GDA_TARGET) and precision (GDA_BITS), and each time it exports only these
// tables.
#include "kernels/fit/gather.h"
#include "kernels/fit/label_sums.h"
#include "kernels/fit/scatter.h"
#include "kernels/score/dots.h"
#include "kernels/score/linear.h"
#include "kernels/score/quadratic.h"
#include "kernels/score/reduce.h"
#if GDA_BITS == 64
#include "kernels/score/local.h"
#include "kernels/score/tails.h"
#endif

const gda_score_kernels PASTE(GDA_TARGET, _score, GDA_BITS) = {
    .size = sizeof(real),
    .lanes = LANES,
    .tile = TILE,
    .panel = PANEL,
    .pack_weights = pack_weights,
    .pack_rows = pack_rows,
    .linear = linear,
    .dots = dots,
    .linear_columns = linear_columns,
    .quadratic = quadratic,
    .diagonal = diagonal,
    .add_offsets = add_offsets,
    .finish = finish,
    .write_labels = write_labels,
    .sum_by_label = sum_by_label,
#if GDA_BITS == 64
    .f_tails = f_tails,
    .localise = localise,
    .dot = dot,
#endif
};

const gda_sum_kernels PASTE(GDA_TARGET, _sum, GDA_BITS) = {
    .type = REAL_TYPE,
    .strip = TILE,
    .depth = SCATTER_DEPTH,
    .step_rows = 1,
    .stage = stage,
    .absorb = absorb,
    .add_products = add_products,
};

#if GDA_BITS == 64
#include "kernels/fit/cholesky.h"
#include "kernels/fit/sieve.h"
#include "kernels/fit/spectrum.h"

const gda_fit_kernels PASTE(GDA_TARGET, _fit, GDA_BITS) = {
    .lanes = LANES,
    .strip = TILE,
    .sums = &PASTE(GDA_TARGET, _sum, GDA_BITS),
    .keep_complete = keep_complete,
    .sieve = sieve,
    .join = join,
    .add_squares = add_squares,
    .inverse_cholesky = inverse_cholesky,
    .probe = probe,
    .many = many,
    .many_work_size = many_work_size,
    .fit_many = fit_many,
    .add_tile_squares = add_tile_squares,
};
#endif
