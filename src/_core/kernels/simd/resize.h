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

// x scale - shift for LANES doubles x, in double precision, and then as `real`.
INLINE vreal centre_doubles(const void *from, vreal scale, vreal shift) {
#if GDA_BITS == 32 && defined(__AVX2__)
    typedef double vhalf __attribute__((vector_size(VECTOR_BYTES)));
    vhalf low, high;
    memcpy(&low, from, sizeof low);
    memcpy(&high, (const char *)from + sizeof low, sizeof high);
#if VECTOR_BYTES == 64
#define HALF(v, which) _mm512_cvtps_pd(_mm512_extractf32x8_ps(v, which))
#define JOIN(a, b)                                                                                 \
    _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(a)), _mm512_cvtpd_ps(b), 1)
#else
#define HALF(v, which) _mm256_cvtps_pd(_mm256_extractf128_ps(v, which))
#define JOIN(a, b) _mm256_set_m128(_mm256_cvtpd_ps(b), _mm256_cvtpd_ps(a))
#endif
    return JOIN(low * HALF(scale, 0) - HALF(shift, 0), high * HALF(scale, 1) - HALF(shift, 1));
#else
    vdouble x;
    memcpy(&x, from, sizeof x);
    x = x * __builtin_convertvector(scale, vdouble) - __builtin_convertvector(shift, vdouble);
    return __builtin_convertvector(x, vreal);
#endif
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
