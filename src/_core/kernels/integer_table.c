// The translation unit of the kernels that multiply 16-bit integers, for one instruction set.
#define GDA_BITS 32
#define GDA_PAIRS 1

#include "kernels/fit/pairs.h"
#include "kernels/fit/scatter.h"

const gda_sum_kernels PASTE(GDA_TARGET, _sum, 16) = {
    .type = REAL_TYPE,
    .strip = TILE,
    .depth = SCATTER_DEPTH,
    .step_rows = 2,
    .stage = stage,
    .absorb = absorb,
    .add_products = add_products,
};
