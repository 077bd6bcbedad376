// Seen from far away, neighbouring classes differ only in the last digits of huge scores. Seen from
// the mean m of a class near the row, its anchor, they keep them all: with weights w, class k leads
// the anchor by (w[k] - w) . (z - m - (m[k] - m) / 2). Float64 only.
#ifndef GDA_LOCAL_H
#define GDA_LOCAL_H

#include "kernels/simd/simd.h"

enum { MOST_VIEWS = 3 }; // each finds an anchor that shares half of the digits that were left

// For each lane, a row of a matrix; as [column][LANES].
static void gather_rows(const double *matrix, const gda_anchors *all, vreal classes, real *to) {
    for (int lane = 0; lane < LANES; lane++) {
        const double *row = matrix + (ptrdiff_t)classes[lane] * all->stride;
        for (ptrdiff_t j = 0; j < all->n_features; j++) to[j * LANES + lane] = row[j];
    }
}

static vreal lead_over_anchor(const gda_anchors *all, ptrdiff_t k, const real *z, ptrdiff_t stride,
                              const real *own_weights, const real *own_means) {
    const double *weights = all->weights + k * all->stride, *means = all->means + k * all->stride;
    vreal lead = {0};
    for (ptrdiff_t j = 0; j < all->n_features; j++) {
        vreal mean = load(own_means + j * LANES);
        vreal from_middle = (load(z + j * stride) - mean) - 0.5 * (means[j] - mean);
        lead += (weights[j] - load(own_weights + j * LANES)) * from_middle;
    }
    return lead;
}

static void localise(const gda_anchors *all, bool with_features, gda_batch *batch) {
    ptrdiff_t stride = batch->stride, p = all->n_features;
    real *weights = batch->work, *means = weights + p * LANES;
    for (ptrdiff_t i = 0; i < batch->rows.count; i += LANES) {
        real *scores = (real *)batch->scores + i, *z = (real *)batch->features + i;
        vreal reach = all->base + all->per_norm * square_root(load((real *)batch->norms + i));
        vreal anchors = splat(-1);
        bool is_gathered = false;
        for (int view = 0; view < MOST_VIEWS && (view == 0 || is_gathered); view++) {
            vreal best = splat(-INFINITY), own = {0}, found = {0};
            for (ptrdiff_t k = 0; k < all->n_classes; k++) {
                vreal score = load(scores + k * stride), total = score + all->offsets[k];
                found = choose(total > best, splat((real)k), found);
                own = choose(total > best, score, own), best = larger(total, best);
            }
            if (!lanes_below(splat(0), magnitude(found - anchors))) break;
            anchors = found, is_gathered = false;
            for (ptrdiff_t k = 0; k < all->n_classes; k++) {
                vreal lead = load(scores + k * stride) - own;
                vreal near = only(anchors != (real)k, reach);
                if (lanes_below(magnitude(lead), near)) {
                    if (!is_gathered) {
                        gather_rows(all->weights, all, anchors, weights);
                        gather_rows(all->means, all, anchors, means);
                    }
                    is_gathered = true;
                    lead = choose(magnitude(lead) < near,
                                  lead_over_anchor(all, k, z, stride, weights, means), lead);
                }
                store(scores + k * stride, lead);
            }
        }
        if (!with_features) continue;
        if (!is_gathered) gather_rows(all->means, all, anchors, means);
        for (ptrdiff_t j = 0; j < p; j++)
            store(z + j * stride, load(z + j * stride) - load(means + j * LANES));
    }
}

#endif
