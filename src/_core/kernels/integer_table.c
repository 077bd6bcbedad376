// The translation unit of the kernels that multiply 16-bit integers, for one instruction set.
#define GDA_BITS 32
#define GDA_PAIRS 1

#include "kernels/fit/pairs.h"
#include "kernels/fit/scatter.h"
#include "kernels/score/screen.h"

const gda_sum_kernels PASTE(GDA_TARGET, _sum, 16) = {
    .type = REAL_TYPE,
    .strip = TILE,
    .depth = SCATTER_DEPTH,
    .step_rows = 2,
    .stage = stage,
    .absorb = absorb,
    .add_products = add_products,
};

const gda_screen_kernels PASTE(GDA_TARGET, _screen, 16) = {
    .lanes = LANES,
    .tile = TILE,
    .panel = PANEL,
    .round_rows = round_rows,
    .gather = gather,
    .linear = bound_linear,
    .quadratic = add_distances,
    .leaders = leaders,
    .contenders = contenders,
};
