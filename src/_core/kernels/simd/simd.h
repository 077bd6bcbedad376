// Vectors of `real` for the instruction set and precision being compiled. Arithmetic uses the
// compiler's vector extension; the few intrinsics of the whole core are here and in resize.h.
#ifndef GDA_SIMD_H
#define GDA_SIMD_H

#include <math.h>
#include <string.h>

#include "kernels/kernels.h"
#include "kernels/simd/specialise.h"

// A product holds PANEL x TILE_VECTORS accumulators, TILE_VECTORS operands and one broadcast.
#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define PANEL 8 // 24 + 3 + 1 of 32 registers
#define TILE_VECTORS 3
#define X86_PREFIX _mm512_
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define PANEL 4 // 12 + 3 + 1 of 16
#define TILE_VECTORS 3
#define X86_PREFIX _mm256_
#elif defined(__SSE2__)
#define VECTOR_BYTES 16
#define PANEL 4 // 8 + 2 + 1 of 16, and room for products, which have no fused add
#define TILE_VECTORS 2
#define X86_PREFIX _mm_
#else
#define VECTOR_BYTES 16
#define PANEL 4 // 16 + 4 + 1 of NEON's 32
#define TILE_VECTORS 4
#endif

#ifdef X86_PREFIX
#include <immintrin.h>
#endif

// In the integer kernels, the 32 bits of a factor are a pair of 16-bit integers.
#ifndef GDA_PAIRS
#define GDA_PAIRS 0
#endif

#if GDA_BITS == 32
typedef float real;
typedef int32_t real_bits;
#define REAL_TYPE GDA_F32
#define X86_SUFFIX _ps
#else
typedef double real;
typedef int64_t real_bits;
#define REAL_TYPE GDA_F64
#define X86_SUFFIX _pd
#endif

#define LANES (VECTOR_BYTES * 8 / GDA_BITS)
#define ALL_LANES ((1u << LANES) - 1)
#define TILE (TILE_VECTORS * LANES)
#define SHORT_ROW (LANES < 4 ? LANES : 4) // up to here, shuffling beats a full transposition
#define VECTOR_OF(type) type __attribute__((vector_size(LANES * sizeof(type))))

typedef VECTOR_OF(real) vreal;
typedef VECTOR_OF(real_bits) vbits; // also a comparison's result: all ones or all zeros
typedef VECTOR_OF(int32_t) vint;
typedef VECTOR_OF(uint32_t) vwords;
typedef VECTOR_OF(float) vfloat;
typedef VECTOR_OF(double) vdouble;

// As doubles, a vector's numbers fill so many registers.
enum { HALVES = 64 / GDA_BITS, HALF_LANES = LANES / HALVES };
typedef double vhalf __attribute__((vector_size(VECTOR_BYTES)));

#define X86(operation) PASTE(X86_PREFIX, operation, X86_SUFFIX)

// f(0, a), f(1, a), ... f(LANES - 1, a)
#define LANES_2(f, a, i) f(i, a), f(i + 1, a)
#define LANES_4(f, a, i) LANES_2(f, a, i), LANES_2(f, a, i + 2)
#define LANES_8(f, a, i) LANES_4(f, a, i), LANES_4(f, a, i + 4)
#if LANES == 2
#define EACH_LANE(f, a) LANES_2(f, a, 0)
#elif LANES == 4
#define EACH_LANE(f, a) LANES_4(f, a, 0)
#elif LANES == 8
#define EACH_LANE(f, a) LANES_8(f, a, 0)
#else
#define EACH_LANE(f, a) LANES_8(f, a, 0), LANES_8(f, a, 8)
#endif

#define SAME_LANE(i, a) (a)
#define LANE_NUMBER(i, a) (i)
#define LANE_NUMBERS ((vbits){EACH_LANE(LANE_NUMBER, 0)})

INLINE vreal splat(real value) { return (vreal){EACH_LANE(SAME_LANE, value)}; }

INLINE vreal load(const real *from) {
    vreal v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE void store(real *to, vreal v) { memcpy(to, &v, sizeof v); }

INLINE vreal choose(vbits condition, vreal yes, vreal no) {
    return (vreal)((condition & (vbits)yes) | (~condition & (vbits)no));
}

INLINE vreal only(vbits condition, vreal v) { return (vreal)(condition & (vbits)v); }

INLINE real add_lanes(vreal v) {
    real sum = 0;
    for (int i = 0; i < LANES; i++) sum += v[i];
    return sum;
}

// Zero in every lane from `count` on.
INLINE vreal first_lanes(vreal v, ptrdiff_t count) {
    return only(LANE_NUMBERS < (real_bits)count, v);
}

#ifdef X86_PREFIX
INLINE vreal larger(vreal a, vreal b) { return X86(max)(a, b); }
INLINE vreal smaller(vreal a, vreal b) { return X86(min)(a, b); }
INLINE vreal square_root(vreal v) { return X86(sqrt)(v); }
#else
INLINE vreal larger(vreal a, vreal b) { return choose(a > b, a, b); }
INLINE vreal smaller(vreal a, vreal b) { return choose(a < b, a, b); }
INLINE vreal square_root(vreal v) {
    for (int i = 0; i < LANES; i++) v[i] = (real)sqrt(v[i]);
    return v;
}
#endif

INLINE vreal magnitude(vreal v) { return larger(v, -v); }

// One bit for each lane in which a < b.
INLINE unsigned lanes_below(vreal a, vreal b) {
#if VECTOR_BYTES == 64
    return PASTE(_mm512_cmp, X86_SUFFIX, _mask)(a, b, _CMP_LT_OQ);
#elif defined(X86_PREFIX)
    return (unsigned)X86(movemask)((vreal)(a < b));
#else
    unsigned bits = 0;
    for (int i = 0; i < LANES; i++) bits |= (unsigned)(a[i] < b[i]) << i;
    return bits;
#endif
}

// sum + a b. For pairs that is both their products, and the sum's bits are a 32-bit integer.
INLINE vreal multiply_add(vreal sum, vreal a, vreal b) {
#if !GDA_PAIRS
    return sum + a * b;
#elif defined(__AVX512VNNI__) // GCC would copy the sum before and after the intrinsic
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#elif defined(__AVX2__)
    vreal products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+x"(sum), "=x"(products)
            : "x"(a), "xm"(b));
    return sum;
#elif defined(__SSE2__)
    return (vreal)_mm_add_epi32((__m128i)sum, _mm_madd_epi16((__m128i)a, (__m128i)b));
#else
    vint low = ((vint)((vwords)a << 16) >> 16) * ((vint)((vwords)b << 16) >> 16);
    return (vreal)((vwords)sum + (vwords)low + (vwords)(((vint)a >> 16) * ((vint)b >> 16)));
#endif
}

// Keeps a value that is used twice from being loaded twice, and hides how it was made.
INLINE vreal in_register(vreal value) {
#ifdef X86_PREFIX
    __asm__("" : "+v"(value));
#elif defined(__aarch64__)
    __asm__("" : "+w"(value));
#endif
    return value;
}

INLINE void prefetch(uintptr_t address) { __builtin_prefetch((const void *)address); }

// Kernels call this about once in four cycles of work.
INLINE void fetch(gda_lookahead *ahead) {
    prefetch(ahead->next);
    ahead->next = OPAQUE(ahead->next + ahead->step);
}

#endif
