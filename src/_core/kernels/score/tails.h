// The upper tail of the F distribution, by a continued fraction. Float64 only, which has the range.
#ifndef GDA_TAILS_H
#define GDA_TAILS_H

#include "kernels/simd/functions.h"

INLINE vreal logarithm(vreal x) {
    vreal size = log_one_plus(larger(x, 1 / x) - 1);
    return choose(x < 1, -size, size);
}

// The incomplete beta function at odds z, over z^a / (1 + z)^(a + b - 1) / (a Beta(a, b)).
// It converges quickly below the mode, and loses no digits to a huge a or b.
INLINE vreal beta_fraction(vreal a, vreal b, vreal z) {
    // The last two convergents are `above` over `below`, and `earlier` over 1.
    vreal earlier = splat(0), above = splat(1), below = splat(1);
    for (real n = 0; n < 5000; n++) {
        vreal place = a + 2 * n, common = z / (place * (place + 1) * (place + 2));
        vreal odd = -(a + n) * (b - 1 - n) * (place + 2) * common;
        vreal even = (n + 1) * (a + b + n) * place * common;
        vreal next_above = above + odd * earlier, next_below = below + odd;
        vreal scale = 1 / (next_below + 1e-100); // it may be exactly 0
        earlier = next_above * scale;
        above = earlier + even * above * scale;
        below = 1 + even * below * scale;
        if (!lanes_below(magnitude(above) * 1e-14, magnitude(above - earlier * below))) break;
    }
    return above / below;
}

static void f_tails(double *distances, const int32_t *rows, ptrdiff_t count, const gda_tail *table,
                    bool as_logs) {
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        vreal odds, a, b, log_beta;
        for (int lane = 0; lane < LANES; lane++) {
            ptrdiff_t place = gda_min(i + lane, count - 1);
            gda_tail own = table[rows ? rows[place] : place];
            odds[lane] = distances[place] * own.odds;
            a[lane] = own.a, b[lane] = own.b, log_beta[lane] = own.log_beta;
        }
        odds = smaller(splat(1e300), choose(odds > 1e-300, odds, splat(1e-300)));
        vreal inverse = 1 / odds;
        vbits is_upper = odds * (b + 1) > a + 1;
        vreal first = choose(is_upper, b, a), z = choose(is_upper, inverse, odds);
        vreal factor = beta_fraction(first, choose(is_upper, a, b), z) * (1 + z) / first;
        vreal log_front = -a * log_one_plus(inverse) - b * log_one_plus(odds) - log_beta;
        vreal log_side = smaller(log_front + logarithm(factor), splat(0));
        vreal side = exponential(log_side);
        vreal tail = as_logs ? choose(is_upper, log_side, -log_one_plus(side / (1 - side)))
                             : choose(is_upper, side, 1 - side);
        for (int lane = 0; lane < LANES && i + lane < count; lane++)
            distances[i + lane] = tail[lane];
    }
}

#endif
