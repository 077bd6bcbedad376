// Sorting each lane's scores, best first and ties in their own order, along with their indices.
#ifndef GDA_SORT_H
#define GDA_SORT_H

#include "kernels/simd/simd.h"

enum { MOST_INSERTED = 24 }; // to keep more, it is cheaper to sort them all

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

// All of them, by Batcher's merge exchange, whose comparisons do not depend on the data.
PASS void sort_all(const real *scores, ptrdiff_t count, ptrdiff_t stride, vreal *sorted,
                   vreal *indices) {
    ptrdiff_t top = 1;
    while (2 * top < count) top *= 2;
    for (ptrdiff_t k = 0; k < count; k++)
        sorted[k] = load(scores + k * stride), indices[k] = splat((real)k);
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

#endif
