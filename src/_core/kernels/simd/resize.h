// Conversions that change the size of a lane. They are spelt in intrinsics because compilers would
// do them half a register, or one lane, at a time.
#ifndef GDA_RESIZE_H
#define GDA_RESIZE_H

#include "kernels/simd/simd.h"

#if GDA_BITS == 64 && defined(__AVX2__)
INLINE vreal from_floats(vfloat v) { return X86(cvtps)(v); }
INLINE vreal from_integers(vint v) {
#if LANES == 8
    return X86(cvtepi32)((__m256i)v);
#else
    return X86(cvtepi32)((__m128i)v);
#endif
}
#else
INLINE vreal from_floats(vfloat v) { return __builtin_convertvector(v, vreal); }
INLINE vreal from_integers(vint v) { return __builtin_convertvector(v, vreal); }
#endif

INLINE vhalf load_half(const void *from) {
    vhalf v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE void store_half(double *to, vhalf v) { memcpy(to, &v, sizeof v); }

// One of a vector's HALVES; and a vector from them.
#if GDA_BITS == 64
INLINE vhalf half_of(vreal v, int which) { return (void)which, v; }
INLINE vreal from_halves(const vhalf *halves) { return halves[0]; }
#elif VECTOR_BYTES == 64
INLINE vhalf half_of(vreal v, int which) {
    return _mm512_cvtps_pd(which ? _mm512_extractf32x8_ps(v, 1) : _mm512_castps512_ps256(v));
}
INLINE vreal from_halves(const vhalf *halves) {
    __m512 low = _mm512_castps256_ps512(_mm512_cvtpd_ps(halves[0]));
    return _mm512_insertf32x8(low, _mm512_cvtpd_ps(halves[1]), 1);
}
#elif VECTOR_BYTES == 32
INLINE vhalf half_of(vreal v, int which) {
    return _mm256_cvtps_pd(which ? _mm256_extractf128_ps(v, 1) : _mm256_castps256_ps128(v));
}
INLINE vreal from_halves(const vhalf *halves) {
    return _mm256_set_m128(_mm256_cvtpd_ps(halves[1]), _mm256_cvtpd_ps(halves[0]));
}
#else
INLINE vhalf half_of(vreal v, int which) { return (vhalf){v[2 * which], v[2 * which + 1]}; }
INLINE vreal from_halves(const vhalf *h) {
    return (vreal){(real)h[0][0], (real)h[0][1], (real)h[1][0], (real)h[1][1]};
}
#endif

// The same for a sum of products, which for pairs is an integer.
INLINE vhalf half_of_sum(vreal sum, int which) {
#if !GDA_PAIRS
    return half_of(sum, which);
#elif VECTOR_BYTES == 64
    return _mm512_cvtepi32_pd(which ? _mm512_extracti32x8_epi32((__m512i)sum, 1)
                                    : _mm512_castsi512_si256((__m512i)sum));
#elif VECTOR_BYTES == 32
    return _mm256_cvtepi32_pd(which ? _mm256_extracti128_si256((__m256i)sum, 1)
                                    : _mm256_castsi256_si128((__m256i)sum));
#else
    return (vhalf){((vint)sum)[2 * which], ((vint)sum)[2 * which + 1]};
#endif
}

// x scale - shift for LANES doubles x, in double precision, and then as `real`.
INLINE vreal centre_doubles(const void *from, vreal scale, vreal shift) {
    vhalf halves[HALVES];
    UNROLL
    for (int h = 0; h < HALVES; h++)
        halves[h] = load_half((const char *)from + h * VECTOR_BYTES) * half_of(scale, h) -
                    half_of(shift, h);
    return from_halves(halves);
}

#if defined(__AVX2__) && LANES == 16
#define WIDEN(kind, v) ((vint)_mm512_cvt##kind##_epi32(v))
#elif defined(__AVX2__) && LANES == 8
#define WIDEN(kind, v) ((vint)_mm256_cvt##kind##_epi32(v))
#elif defined(__AVX2__)
#define WIDEN(kind, v) ((vint)_mm_cvt##kind##_epi32(v))
#endif

// LANES integers of one or two bytes.
INLINE vint load_small_integers(const char *from, gda_type type) {
#ifdef WIDEN
    __m128i bytes = {0};
#if LANES == 16
    __m256i words = {0};
#else
    __m128i words = {0};
#endif
    if (gda_type_size(type) == 1) {
        memcpy(&bytes, from, LANES);
        return type == GDA_I8 ? WIDEN(epi8, bytes) : WIDEN(epu8, bytes);
    }
    memcpy(&words, from, 2 * LANES);
    return type == GDA_I16 ? WIDEN(epi16, words) : WIDEN(epu16, words);
#else
    vint wide = {0};
    for (int i = 0; i < LANES; i++) {
        uint16_t word = 0;
        if (gda_type_size(type) == 2) memcpy(&word, from + 2 * i, 2);
        wide[i] = type == GDA_I8    ? (int8_t)from[i]
                  : type == GDA_U8  ? (uint8_t)from[i]
                  : type == GDA_I16 ? (int16_t)word
                                    : word;
    }
    return wide;
#endif
}

#endif
