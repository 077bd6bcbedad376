// The elementary functions that the outputs need, to within a few units in the last place.
#ifndef GDA_FUNCTIONS_H
#define GDA_FUNCTIONS_H

#include "kernels/simd/simd.h"

#if GDA_BITS == 32
enum { FRACTION_BITS = 23, EXPONENT_BIAS = 127, EXP_DEGREE = 6, LOG_TERMS = 4 };
#else
enum { FRACTION_BITS = 52, EXPONENT_BIAS = 1023, EXP_DEGREE = 12, LOG_TERMS = 10 };
#endif

#define LOG_2 0.69314718055994530942
// log 2 in two parts, the first so short that its product with any exponent is exact
#define LOG_2_HIGH 0.693359375
#define LOG_2_LOW (-2.1219444005469058277e-4)
// Adding this rounds to an integer, and leaves it in the lowest bits.
#define ROUNDER ((real)(3 * (INT64_C(1) << (FRACTION_BITS - 1))))

static const double INVERSE_FACTORIALS[] = {
    1,         1,          1. / 2,      1. / 6,       1. / 24,       1. / 120,      1. / 720,
    1. / 5040, 1. / 40320, 1. / 362880, 1. / 3628800, 1. / 39916800, 1. / 479001600};

// exp(x) for x below overflow. Results near the subnormal range, where arithmetic crawls, are 0.
INLINE vreal exponential(vreal x) {
    vreal lowest = splat((real)((12 - EXPONENT_BIAS) * LOG_2));
    vreal bounded = larger(x, lowest);
    vreal rounded = bounded * (real)(1 / LOG_2) + (ROUNDER + EXPONENT_BIAS);
    vreal exponent = rounded - (ROUNDER + EXPONENT_BIAS);
    vreal rest = bounded - exponent * (real)LOG_2_HIGH - exponent * (real)LOG_2_LOW;
    // Even and odd powers apart: two short chains of dependent operations.
    vreal square = rest * rest, even = splat((real)INVERSE_FACTORIALS[EXP_DEGREE]);
    vreal odd = splat((real)INVERSE_FACTORIALS[EXP_DEGREE - 1]);
    UNROLL
    for (int i = EXP_DEGREE - 2; i > 0; i -= 2) {
        even = even * square + (real)INVERSE_FACTORIALS[i];
        odd = odd * square + (real)INVERSE_FACTORIALS[i - 1];
    }
    vreal series = 1 + (odd * rest + even * square);
    vbits power = ((vbits)rounded & (2 * EXPONENT_BIAS + 1)) << FRACTION_BITS;
    return series * (vreal)(power & (x > lowest));
}

// log(1 + x) for x >= 0, from the series of 2 atanh(f / (2 + f)).
INLINE vreal log_one_plus(vreal x) {
    vbits sum = (vbits)(1 + x);
    vbits exponent = (sum - (vbits)splat((real)0.70710678118654752440)) >> FRACTION_BITS;
    vreal fraction = choose(exponent == 0, x, (vreal)(sum - (exponent << FRACTION_BITS)) - 1);
    vreal ratio = fraction / (2 + fraction), series = {0};
    vreal bounded = larger(magnitude(ratio), splat((real)1e-10)); // no subnormal square
    vreal square = bounded * bounded;
    UNROLL
    for (int i = LOG_TERMS; i >= 0; i--) series = series * square + (real)(2. / (2 * i + 1));
    return ((vreal)(exponent + (vbits)splat(ROUNDER)) - ROUNDER) * (real)LOG_2 + ratio * series;
}

#endif
