// A blocked Cholesky factorisation C = R'R and the inverse of R'. All but the small corners on the
// diagonal is the one product. Float64 only.
//
// Both jobs solve R'X = B a panel of rows at a time: X = R for B = C, and the inverse for B = I.
// Matrices are kept in strips of TILE columns, each [padded order][TILE].
#ifndef GDA_CHOLESKY_H
#define GDA_CHOLESKY_H

#include <math.h>

#include "kernels/simd/product.h"

// Take off rows i to i + PANEL of a strip what its rows `first` to i account for.
PASS void eliminate(const double *upper, ptrdiff_t padded, double *strip, ptrdiff_t first,
                    ptrdiff_t i) {
    const double *scalars = upper + (i - i % TILE) * padded + first * TILE + i % TILE;
    gda_lookahead nothing = {(uintptr_t)strip, 0};
    accumulators sums;
    start_sums(sums, PANEL, TILE_VECTORS, NULL, 1);
    multiply(sums, PANEL, TILE_VECTORS, i - first, scalars, TILE, strip + first * TILE, TILE,
             &nothing);
    UNROLL
    for (int k = 0; k < PANEL; k++) {
        UNROLL
        for (int v = 0; v < TILE_VECTORS; v++) {
            double *to = strip + (i + k) * TILE + v * LANES;
            store(to, load(to) - sums[k][v]);
        }
    }
}

// Forward substitution in PANEL rows of a strip, with the lower triangular `corner`.
PASS void substitute(const double *corner, double *rows) {
    accumulators solved;
    UNROLL
    for (int k = 0; k < PANEL; k++) {
        double inverse = 1 / corner[k * PANEL + k];
        UNROLL
        for (int v = 0; v < TILE_VECTORS; v++) {
            vreal rest = load(rows + k * TILE + v * LANES);
            UNROLL
            for (int j = 0; j < k; j++) rest -= corner[k * PANEL + j] * solved[j][v];
            store(rows + k * TILE + v * LANES, solved[k][v] = rest * inverse);
        }
    }
}

// In place, in the lower triangle; false if it is not positive definite.
static bool factor_corner(double *corner) {
    for (int k = 0; k < PANEL; k++) {
        for (int c = 0; c <= k; c++) {
            double rest = corner[k * PANEL + c];
            for (int j = 0; j < c; j++) rest -= corner[k * PANEL + j] * corner[c * PANEL + j];
            if (c == k && !(rest > 0)) return false;
            corner[k * PANEL + c] = c == k ? sqrt(rest) : rest / corner[c * PANEL + c];
        }
    }
    return true;
}

// R, from the lower triangle of a matrix. A variance of 0 is taken as `if_zero`.
static bool factor(const double *matrix, ptrdiff_t stride, ptrdiff_t order, double if_zero,
                   double *upper, double *corners) {
    ptrdiff_t padded = gda_round_up(order, TILE), n_rows = gda_round_up(order, PANEL);
    for (ptrdiff_t j = 0; j < order; j += TILE) {
        ptrdiff_t end = gda_min(j + TILE, n_rows), width = gda_min(TILE, order - j);
        double *strip = upper + j * padded;
        memset(strip, 0, (size_t)end * TILE * sizeof(double));
        for (ptrdiff_t c = 0; c < width; c++) {
            for (ptrdiff_t i = 0; i <= j + c; i++)
                strip[i * TILE + c] = matrix[(j + c) * stride + i];
            if (strip[(j + c) * TILE + c] == 0) strip[(j + c) * TILE + c] = if_zero;
        }
        for (ptrdiff_t i = 0; i < end; i += PANEL) {
            double *corner = corners + i * PANEL;
            if (i) eliminate(upper, padded, strip, 0, i);
            if (i >= j) {
                for (ptrdiff_t k = 0; k < PANEL; k++)
                    for (ptrdiff_t c = 0; c <= k; c++)
                        corner[k * PANEL + c] =
                            i + k < order ? strip[(i + c) * TILE + i - j + k] : c == k;
                if (!factor_corner(corner)) return false;
            }
            substitute(corner, strip + i * TILE);
        }
    }
    return true;
}

static bool inverse_cholesky(double *matrix, ptrdiff_t order, double *work) {
    ptrdiff_t padded = gda_round_up(order, TILE), n_rows = gda_round_up(order, PANEL);
    double *upper = work, *inverse = upper + padded * padded, *corners = inverse + padded * TILE;
    if (!factor(matrix, order, order, 0, upper, corners)) return false;
    for (ptrdiff_t j = 0; j < order; j += TILE) {
        ptrdiff_t width = gda_min(TILE, order - j);
        memset(inverse + j * TILE, 0, (size_t)(n_rows - j) * TILE * sizeof(double));
        for (ptrdiff_t c = 0; c < width; c++) inverse[(j + c) * TILE + c] = 1;
        for (ptrdiff_t i = j; i < n_rows; i += PANEL) {
            if (i > j) eliminate(upper, padded, inverse, j, i);
            substitute(corners + i * PANEL, inverse + i * TILE);
        }
        for (ptrdiff_t i = j; i < order; i++)
            memcpy(matrix + i * order + j, inverse + i * TILE,
                   (size_t)gda_min(width, i - j + 1) * sizeof(double));
    }
    return true;
}

// For random signs g, the solution of R x = g has the inverse of C as its covariance.
static bool probe(const double *scatter, ptrdiff_t order, double *work, gda_inflation *inflation) {
    enum { PROBES = TILE < 16 ? TILE : 16 };
    ptrdiff_t padded = gda_round_up(order, TILE), stride = gda_round_up(order, GDA_PAD);
    double *upper = work, *restrict x = upper + padded * padded, *corners = x + padded * TILE;
    if (!factor(scatter, stride, order, 1, upper, corners)) return false;
    uint64_t state = 0;
    for (ptrdiff_t i = 0; i < order * PROBES; i++) {
        state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
        x[i] = (double)(state >> 63) * 2 - 1;
    }
    double *inverse_variances = corners;
    for (ptrdiff_t j = order - 1; j >= 0; j--) {
        const double *column = upper + (j - j % TILE) * padded + j % TILE;
        double solved[PROBES], squares = 0;
        for (int c = 0; c < PROBES; c++) solved[c] = x[j * PROBES + c] / column[j * TILE];
        for (int c = 0; c < PROBES; c++) squares += solved[c] * solved[c];
        inverse_variances[j] = squares / PROBES;
        for (ptrdiff_t i = 0; i < j; i++)
            for (int c = 0; c < PROBES; c++) x[i * PROBES + c] -= column[i * TILE] * solved[c];
    }
    *inflation = (gda_inflation){0};
    for (ptrdiff_t i = 0; i < order; i++) {
        const double *row = scatter + i * stride;
        double own = row[i] * inverse_variances[i];
        vreal others = {0};
        for (ptrdiff_t j = 0; j < i; j += LANES)
            others +=
                first_lanes(load(row + j) * load(row + j) * load(inverse_variances + j), i - j);
        inflation->total += own;
        inflation->largest = fmax(inflation->largest, own);
        inflation->correlated += own * own + 2 * inverse_variances[i] * add_lanes(others);
    }
    return true;
}

#endif
