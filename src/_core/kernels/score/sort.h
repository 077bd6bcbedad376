// Sorting each lane's scores, best first and ties in their own order, along with their indices.
#ifndef GDA_SORT_H
#define GDA_SORT_H

#include "kernels/simd/simd.h"

INLINE void store_index(int32_t *to, vreal index) {
    vint numbers = __builtin_convertvector(index, vint);
    memcpy(to, &numbers, sizeof numbers);
}

INLINE void swap_where(vbits condition, vreal *a, vreal *b) {
    vreal old = *a;
    *a = choose(condition, *b, old);
    *b = choose(condition, old, *b);
}

// The best `kept`, by insertion.
INLINE void insert_best(const real *scores, ptrdiff_t count, ptrdiff_t stride, ptrdiff_t kept,
                        vreal *sorted, vreal *indices) {
    vreal number = {0};
    for (ptrdiff_t place = 0; place < kept; place++) sorted[place] = indices[place] = splat(0);
    for (ptrdiff_t k = 0; k < count; k++, number += 1) {
        vreal value = load(scores + k * stride), index = number;
        if (k >= 2 * LANES * kept && !lanes_below(sorted[kept - 1], value)) continue;
        vbits moving = {0};
        for (ptrdiff_t place = 0; place < kept; place++) {
            moving |= place < k ? value > sorted[place] : ~moving; // from k on, places are empty
            swap_where(moving, sorted + place, &value);
            swap_where(moving, indices + place, &index);
        }
    }
}

#if !GDA_PAIRS
// In place, by Batcher's merge exchange, whose comparisons do not depend on the data.
PASS void sort_places(vreal *sorted, vreal *indices, ptrdiff_t count) {
    ptrdiff_t top = 1;
    while (2 * top < count) top *= 2;
    for (ptrdiff_t bit = top; bit > 0; bit /= 2) {
        ptrdiff_t gap = bit, side = 0;
        for (ptrdiff_t reach = top; gap > 0; gap = reach - bit, reach /= 2, side = bit) {
            for (ptrdiff_t a = 0, b = gap; b < count; a++, b++) {
                if ((a & bit) != side) continue;
                vbits tied = (sorted[a] == sorted[b]) & (indices[a] > indices[b]);
                vbits reversed = (sorted[a] < sorted[b]) | tied;
                swap_where(reversed, sorted + a, sorted + b);
                swap_where(reversed, indices + a, indices + b);
            }
        }
    }
}

// The same as insert_best, for many. With the scores dealt into groups, the best `kept` are no
// lower than so many of the groups' best, and only the few that pass that test need sorting.
PASS void select_best(const real *scores, ptrdiff_t count, ptrdiff_t stride, ptrdiff_t kept,
                      vreal *sorted, vreal *indices) {
    ptrdiff_t n_groups = 3 * kept, n_places = 0, sizes[LANES] = {0};
    bool are_few = count < 2 * n_groups;
    for (ptrdiff_t k = 0; k < (are_few ? count : n_groups); k++)
        sorted[k] = load(scores + k * stride), indices[k] = splat((real)k);
    if (are_few) {
        sort_places(sorted, indices, count);
        return;
    }
    for (ptrdiff_t first = n_groups; first < count; first += n_groups)
        for (ptrdiff_t group = 0; group < gda_min(n_groups, count - first); group++)
            sorted[group] = larger(sorted[group], load(scores + (first + group) * stride));
    sort_places(sorted, indices, n_groups);
    vreal least = sorted[kept - 1];
    for (ptrdiff_t k = 0; k < count; k++, scores += stride) {
        for (unsigned lanes = ~lanes_below(load(scores), least) & ALL_LANES; lanes;
             lanes &= lanes - 1) {
            int lane = __builtin_ctz(lanes);
            ptrdiff_t place = sizes[lane]++;
            if (place == n_places)
                sorted[n_places] = splat(-INFINITY), indices[n_places++] = splat((real)(count - 1));
            sorted[place][lane] = scores[lane], indices[place][lane] = (real)k;
        }
    }
    sort_places(sorted, indices, n_places);
}
#endif

#endif
