// Moving numbers between lanes.
#ifndef GDA_SHUFFLE_H
#define GDA_SHUFFLE_H

#include "kernels/simd/simd.h"

// Lane i of the result is lane index[i] of a and b laid end to end. The index must be constant.
INLINE vreal permute(vreal a, vreal b, vbits index) {
#ifdef __clang__
    vreal result = {0};
    UNROLL
    for (int i = 0; i < LANES; i++) result[i] = (index[i] & LANES ? b : a)[index[i] % LANES];
    return result;
#else
    return __builtin_shuffle(a, b, index);
#endif
}

// The same from up to four vectors.
INLINE vreal permute_few(const vreal *vectors, int count, vbits index) {
    vreal low = permute(vectors[0], vectors[count > 1], index);
    if (count <= 2) return low;
    return choose(index < 2 * LANES, low, permute(vectors[2], vectors[count - 1], index));
}

// Exchange the upper vector's odd blocks of `side` lanes with the lower vector's even ones.
INLINE void swap_blocks(vreal *upper, vreal *lower, int side) {
    vreal a = *upper, b = *lower;
#ifdef __clang__ // which makes one instruction of a shuffle only if its lanes are literals
#define EVEN_BLOCKS(i, n) ((i) & (n) ? (i) + LANES - (n) : (i))
#define ODD_BLOCKS(i, n) (EVEN_BLOCKS(i, n) + (n))
#define SHUFFLE(blocks, n) __builtin_shufflevector(a, b, EACH_LANE(blocks, n % LANES))
#define BY_SIDE(f)                                                                                 \
    (side == 1   ? SHUFFLE(f, 1)                                                                   \
     : side == 2 ? SHUFFLE(f, 2)                                                                   \
     : side == 4 ? SHUFFLE(f, 4)                                                                   \
                 : SHUFFLE(f, 8))
    *upper = in_register(BY_SIDE(EVEN_BLOCKS));
    *lower = in_register(BY_SIDE(ODD_BLOCKS));
#else
    vbits index = LANE_NUMBERS + (((LANE_NUMBERS & side) != 0) & (LANES - side));
    *upper = permute(a, b, index);
    *lower = permute(a, b, index + side);
#endif
}

// Each of the squares that lie side by side in `size` vectors.
INLINE void transpose_squares(vreal *squares, int size) {
    UNROLL
    for (int level = 1; level <= __builtin_ctz(LANES); level++) {
        UNROLL
        for (int pair = 0; pair < LANES / 2; pair++) {
            int side = LANES >> level, i = pair / side * 2 * side + pair % side;
            if (side < size && i < size) swap_blocks(squares + i, squares + i + side, side);
        }
    }
}

INLINE void transpose(vreal square[LANES]) { transpose_squares(square, LANES); }

// Lane i of the result is the sum of the lanes of square[i].
INLINE vreal add_across(const vreal square[LANES]) {
    vreal sums[LANES];
    UNROLL
    for (int i = 0; i < LANES; i++) sums[i] = square[i];
    UNROLL
    for (int level = 1; level <= __builtin_ctz(LANES); level++) {
        UNROLL
        for (int i = 0; i < LANES / 2; i++) {
            int side = LANES >> level;
            if (i >= side) break;
            swap_blocks(sums + i, sums + i + side, side);
            sums[i] += sums[i + side];
        }
    }
    return sums[0];
}

#endif
