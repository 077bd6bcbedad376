// Sums of very short rows in few classes. Such rows would leave most lanes empty, and sorting them
// would cost more than their products: here lanes are rows, and each class masks out the others.
// Float64 only.
#ifndef GDA_SIEVE_H
#define GDA_SIEVE_H

#include "kernels/simd/pack.h"

// A window of rows, with each array padded to a pair of vectors.
typedef struct {
    const real *columns, *codes, *weights;
    ptrdiff_t count;
} sieve_rows;

// Two passes: a rough mean, and then sums around it that also correct it.
INLINE void sieve_class(sieve_rows rows, int width, bool weighted, real code, gda_class totals,
                        double scatter[][GDA_PAD]) {
    vreal weight[2] = {0}, squared_weight = {0}, rough[2][GDA_SIEVE_WIDTH] = {0};
    for (ptrdiff_t pair = 0; pair < rows.count; pair += 2 * LANES) {
        UNROLL
        for (int side = 0; side < 2; side++) { // two chains of additions
            ptrdiff_t i = pair + side * LANES;
            vbits member = load(rows.codes + i) == code;
            vreal w = only(member, weighted ? load(rows.weights + i) : splat(1));
            weight[side] += w;
            if (weighted) squared_weight += w * w;
            UNROLL
            for (int j = 0; j < width; j++) {
                vreal value = only(member, load(rows.columns + j * GDA_SIEVE_ROWS + i));
                rough[side][j] += weighted ? w * value : value;
            }
        }
    }
    real total = add_lanes(weight[0] + weight[1]), centre[GDA_SIEVE_WIDTH];
    real divisor = total > 0 ? total : INFINITY; // which still lets a NaN through
    totals.weight[0] = total;
    totals.weight[1] = weighted ? add_lanes(squared_weight) : total;
    UNROLL
    for (int j = 0; j < width; j++) centre[j] = add_lanes(rough[0][j] + rough[1][j]) / divisor;

    vreal sums[GDA_SIEVE_WIDTH] = {0}, products[GDA_SIEVE_WIDTH][GDA_SIEVE_WIDTH] = {0};
    for (ptrdiff_t i = 0; total > 0 && i < rows.count; i += LANES) {
        vbits member = load(rows.codes + i) == code;
        vreal centred[GDA_SIEVE_WIDTH];
        UNROLL
        for (int j = 0; j < width; j++) {
            centred[j] = only(member, load(rows.columns + j * GDA_SIEVE_ROWS + i) - centre[j]);
            vreal scaled = weighted ? load(rows.weights + i) * centred[j] : centred[j];
            sums[j] += scaled;
            UNROLL
            for (int k = 0; k <= j; k++) products[j][k] += scaled * centred[k];
        }
    }
    real varies[GDA_SIEVE_WIDTH];
    UNROLL
    for (int j = 0; j < width; j++) {
        real sum = add_lanes(sums[j]), squares = add_lanes(products[j][j]), step = sum / divisor;
        // What is left of a constant column is rounding, and it must be exactly zero.
        varies[j] = !(squares - sum * step <= 0x1p-40 * squares) || squares == INFINITY;
        totals.mean[j] = varies[j] ? centre[j] : centre[j] + step;
        totals.mean_low[j] = varies[j] * step;
        UNROLL
        for (int k = 0; k <= j; k++)
            scatter[j][k] =
                varies[j] * varies[k] * (add_lanes(products[j][k]) - sum * totals.mean_low[k]);
    }
}

static void sieve(const gda_matrix *x, gda_selection rows, const int32_t *codes,
                  const double *weights, ptrdiff_t n_codes, gda_sieve *out) {
    static const real ONES[GDA_ROW_PAD] = {1, 1, 1, 1}, ZEROS[GDA_ROW_PAD] = {0};
    gda_batch batch = {.rows = rows, .stride = GDA_SIEVE_ROWS, .ahead = out->ahead};
    batch.features = out->columns, batch.norms = out->codes;
    ptrdiff_t padded = gda_round_up(rows.count, 2 * LANES);
    for (ptrdiff_t j = 0; j < x->n_columns; j++) store(out->columns[j] + padded - LANES, splat(0));
    pack_rows(x, ONES, ZEROS, &batch);
    out->ahead = batch.ahead;
    for (ptrdiff_t i = 0; i < rows.count; i++) out->codes[i] = codes[rows.first + i];
    if (weights) memcpy(out->weights, weights + rows.first, (size_t)rows.count * sizeof(real));
    for (ptrdiff_t i = rows.count; i < padded; i++) out->codes[i] = -1, out->weights[i] = 0;

    sieve_rows window = {out->columns[0], out->codes, out->weights, padded};
    for (ptrdiff_t code = 0; code < n_codes; code++) {
        gda_class totals = {out->weight[code], out->means[code][0], out->means[code][1]};
        WITH_CONSTANT(width, x->n_columns, GDA_SIEVE_WIDTH, {
            if (weights)
                sieve_class(window, width, true, (real)code, totals, out->scatter[code]);
            else
                sieve_class(window, width, false, (real)code, totals, out->scatter[code]);
        })
    }
}

#endif
