// The eigenvalues of many small matrices, and some vectors' coordinates along their eigenvectors,
// which are never formed. One model is in each lane. Float64 only.
#ifndef GDA_SPECTRUM_H
#define GDA_SPECTRUM_H

#include <float.h>

#include "kernels/fit/lanes.h"

// Each rotation waits for a root and a division, so this many vectors of models take turns.
enum { CHAINS = 2, MOST_SWEEPS = 40 };

// A tridiagonal matrix, and the vectors in its basis. Entry i of `off` joins i and i + 1.
typedef struct {
    vreal *diagonal, *off, *vectors;
} tridiagonal;

// Overwrite a row's first `length` entries with the v whose reflection I - v v' zeroes all but
// the last of them, and return what that one becomes.
INLINE vreal make_reflector(vreal *row, ptrdiff_t length) {
    vreal squares = splat(0), last = row[length - 1];
    for (ptrdiff_t k = 0; k < length; k++) squares += row[k] * row[k];
    vreal norm = square_root(squares), image = choose(last < 0, norm, -norm);
    vreal scale = only(squares > 1e-200, 1 / square_root(squares - last * image + DBL_MIN));
    row[length - 1] -= image;
    for (ptrdiff_t k = 0; k < length; k++) row[k] *= scale;
    return image;
}

// Householder's reduction, from the last row up. One pass both finishes a reflection, by taking
// v w' + w v' off the matrix, and multiplies the result by the next v.
PASS void reduce(vreal *matrix, ptrdiff_t order, ptrdiff_t n_vectors, tridiagonal to, vreal *work) {
    vreal *v = work, *w = work + order, *pull = work + 2 * order;
    for (ptrdiff_t k = 0; k < order; k++) work[k] = w[k] = splat(0);
    for (ptrdiff_t i = order - 1; i >= 0; i--) {
        vreal *next = matrix + row_start(i);
        for (ptrdiff_t k = 0; k <= i; k++) next[k] -= v[i] * w[k] + w[i] * v[k], pull[k] = splat(0);
        to.diagonal[i] = next[i];
        if (i == 0) break;
        to.off[i - 1] = make_reflector(next, i);
        for (ptrdiff_t j = 0; j < i; j += 2) {
            // Two rows at a time. An odd one out goes with a row of zeros that is thrown away.
            bool is_pair = j + 1 < i;
            vreal *upper = matrix + row_start(j),
                  *lower = is_pair ? matrix + row_start(j + 1) : work + 3 * order;
            vreal v0 = v[j], w0 = w[j], n0 = next[j], sum0 = splat(0), sum1 = splat(0);
            vreal v1 = v[j + 1], w1 = w[j + 1], n1 = is_pair ? next[j + 1] : splat(0);
            if (!is_pair) memset(lower, 0, (size_t)(j + 2) * sizeof(vreal));
            for (ptrdiff_t k = 0; k < j; k++) {
                vreal vk = in_register(v[k]), wk = in_register(w[k]), nk = in_register(next[k]);
                vreal a = upper[k] - v0 * wk - w0 * vk, b = lower[k] - v1 * wk - w1 * vk;
                upper[k] = a, lower[k] = b;
                sum0 += a * nk, sum1 += b * nk;
                pull[k] = pull[k] + a * n0 + b * n1;
            }
            vreal across = lower[j] -= v1 * w0 + w1 * v0;
            pull[j] += sum0 + (upper[j] -= 2 * v0 * w0) * n0 + across * n1;
            pull[j + 1] += sum1 + across * n0 + (lower[j + 1] -= 2 * v1 * w1) * n1;
        }
        v = next;
        vreal half = splat(0);
        for (ptrdiff_t k = 0; k < i; k++) half += 0.5 * v[k] * pull[k];
        for (ptrdiff_t k = 0; k < i; k++) w[k] = pull[k] - half * v[k];
        for (vreal *z = to.vectors; z < to.vectors + n_vectors * order; z += order) {
            vreal along = splat(0);
            for (ptrdiff_t k = 0; k < i; k++) along += v[k] * z[k];
            for (ptrdiff_t k = 0; k < i; k++) z[k] -= along * v[k];
        }
    }
}

// One step of the QL algorithm on rows `top` and below. Its shift is explicit, so a zero off the
// diagonal needs no care, and all lanes can take the same steps.
INLINE void sweep(const tridiagonal *chains, ptrdiff_t top, ptrdiff_t order, ptrdiff_t n_vectors,
                  vreal *shifts) {
    vreal c[CHAINS], s[CHAINS], pivot[CHAINS], shift[CHAINS];
    UNROLL
    for (int n = 0; n < CHAINS; n++) { // Wilkinson's
        vreal *d = chains[n].diagonal, e = chains[n].off[top], gap = 0.5 * (d[top + 1] - d[top]);
        vreal root = square_root(gap * gap + e * e) + DBL_MIN;
        shift[n] = d[top] - e * e / (gap + choose(gap < 0, -root, root));
        shifts[n] += shift[n];
        c[n] = splat(1), s[n] = splat(0), pivot[n] = d[order - 1] - shift[n];
    }
    for (ptrdiff_t i = order - 2; i >= top; i--) {
        UNROLL
        for (int n = 0; n < CHAINS; n++) {
            vreal *d = chains[n].diagonal, *e = chains[n].off;
            vreal off = only(magnitude(e[i]) > 1e-100, e[i]), entry = d[i] - shift[n];
            vreal g = c[n] * off, h = c[n] * pivot[n], squares = pivot[n] * pivot[n] + off * off;
            vbits turns = squares > 1e-250;
            vreal root = square_root(squares), inverse = 1 / choose(turns, root, splat(1));
            e[i + 1] = s[n] * root;
            s[n] = off * inverse, c[n] = choose(turns, pivot[n] * inverse, splat(1));
            pivot[n] = c[n] * entry - s[n] * g;
            d[i + 1] = h + s[n] * (c[n] * g + s[n] * entry);
            for (vreal *z = chains[n].vectors + i; z < chains[n].vectors + n_vectors * order;
                 z += order) {
                vreal lower = z[1];
                z[1] = s[n] * z[0] + c[n] * lower, z[0] = c[n] * z[0] - s[n] * lower;
            }
        }
    }
    UNROLL
    for (int n = 0; n < CHAINS; n++)
        chains[n].off[top] = s[n] * pivot[n], chains[n].diagonal[top] = c[n] * pivot[n];
}

// The diagonals become the eigenvalues; NaN in a lane that does not settle.
PASS void diagonalise(const tridiagonal *chains, ptrdiff_t order, ptrdiff_t n_vectors) {
    vreal shifts[CHAINS], negligible[CHAINS];
    for (int n = 0; n < CHAINS; n++) {
        shifts[n] = negligible[n] = chains[n].off[order - 1] = splat(0);
        for (ptrdiff_t i = 0; i < order; i++) {
            vreal size = magnitude(chains[n].diagonal[i]) + magnitude(chains[n].off[i]);
            negligible[n] = larger(negligible[n], DBL_EPSILON * size);
        }
    }
    for (ptrdiff_t top = 0; top < order; top++) {
        for (int sweeps = 0; top + 1 < order && sweeps < MOST_SWEEPS; sweeps++) {
            unsigned unsettled = 0;
            for (int n = 0; n < CHAINS; n++) {
                vreal *e = chains[n].off + top;
                *e = only(magnitude(*e) > negligible[n], *e);
                unsettled |= lanes_below(splat(0), magnitude(*e));
            }
            if (!unsettled) break;
            sweep(chains, top, order, n_vectors, shifts);
        }
        for (int n = 0; n < CHAINS; n++) {
            vbits is_unsettled =
                top + 1 < order ? magnitude(chains[n].off[top]) > negligible[n] : (vbits){0};
            chains[n].diagonal[top] += choose(is_unsettled, splat(NAN), shifts[n]);
        }
    }
}

// By increasing eigenvalue. `ranks` has room for `order` vectors.
static void store_spectrum(const gda_many_job *job, lanes models, tridiagonal found, vbits *ranks) {
    ptrdiff_t order = job->order;
    const vreal *values = found.diagonal;
    for (ptrdiff_t i = 0; i < order; i++) ranks[i] = (vbits){0};
    for (ptrdiff_t i = 0; i < order; i++) {
        for (ptrdiff_t j = 0; j < i; j++) {
            vbits is_later = values[j] > values[i]; // a true comparison is -1
            ranks[j] -= is_later, ranks[i] += is_later + 1;
        }
    }
    for (int lane = 0; lane < models.count; lane++) {
        double *to = job->values.data + (models.first + lane) * job->values.model;
        double *along = job->results.data + (models.first + lane) * job->results.model;
        for (ptrdiff_t i = 0; i < order; i++) {
            to[ranks[i][lane] * job->values.column] = values[i][lane];
            for (ptrdiff_t k = 0; k < job->vectors.count; k++)
                along[k * job->results.row + ranks[i][lane] * job->results.column] =
                    found.vectors[k * order + i][lane];
        }
    }
}

// In vectors: a matrix, its units, the room that the steps share, and the tridiagonal matrices.
static ptrdiff_t many_work_size(const gda_many_job *job) {
    if (job->kind == GDA_PRODUCTS) return LANES * (job->order + job->rows->count);
    ptrdiff_t padded = gda_round_up(job->order, BLOCK);
    ptrdiff_t chains = job->kind == GDA_SPECTRUM ? CHAINS * (2 + job->vectors.count) : 0;
    return LANES * (row_start(padded) + (ROWS_AT_ONCE + 2 + chains) * padded);
}

static void find_spectra(const gda_many_job *job, ptrdiff_t first, vreal *matrix, vreal *units,
                         vreal *work) {
    ptrdiff_t order = job->order, padded = gda_round_up(order, BLOCK), count = job->vectors.count;
    tridiagonal chains[CHAINS];
    lanes all[CHAINS];
    for (int n = 0; n < CHAINS; n++) {
        ptrdiff_t start = first + n * LANES;
        lanes models = all[n] = (lanes){start, gda_clamp(job->n_models - start, 0, LANES)};
        vreal *own = work + (ROWS_AT_ONCE + 1 + n * (2 + count)) * padded;
        chains[n] = (tridiagonal){own, own + order, own + 2 * order};
        memset(own, 0, (size_t)((2 + count) * order) * sizeof(vreal));
        if (!models.count) continue;
        form_matrices(job, models, -1, matrix, units, work);
        for (ptrdiff_t k = 0; k < count * order; k++)
            chains[n].vectors[k] = load_lanes(&job->vectors, models, k / order, k % order);
        reduce(matrix, order, count, chains[n], work);
    }
    diagonalise(chains, order, count);
    for (int n = 0; n < CHAINS; n++) store_spectrum(job, all[n], chains[n], (vbits *)work);
}

static ptrdiff_t many(const gda_many_job *job) {
    return job->kind == GDA_SPECTRUM ? CHAINS * LANES : LANES;
}

static void fit_many(const gda_many_job *job, ptrdiff_t first, double *room) {
    lanes models = {first, gda_min(job->n_models - first, LANES)};
    if (job->kind == GDA_PRODUCTS) {
        multiply_lanes(job, models, (vreal *)room);
        return;
    }
    ptrdiff_t padded = gda_round_up(job->order, BLOCK);
    vreal *matrix = (vreal *)room, *units = matrix + row_start(padded), *work = units + padded;
    if (job->kind == GDA_SPECTRUM)
        find_spectra(job, first, matrix, units, work);
    else if (job->kind == GDA_SOLVE || job->kind == GDA_SOLVE_AND_JUDGE)
        solve_lanes(job, models, matrix, units, work);
    else
        export_lanes(job, models, matrix, units, work);
}

#endif
