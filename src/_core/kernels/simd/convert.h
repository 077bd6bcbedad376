// Reading the caller's numbers, of any type, a vector at a time.
#ifndef GDA_CONVERT_H
#define GDA_CONVERT_H

#include "kernels/simd/resize.h"
#include "kernels/simd/shuffle.h"

#define LOAD_AS(target, type, from)                                                                \
    __extension__({                                                                                \
        VECTOR_OF(type) raw;                                                                       \
        memcpy(&raw, from, sizeof raw);                                                            \
        __builtin_convertvector(raw, target);                                                      \
    })

INLINE vreal load_halves(const char *from) {
    vint bits = load_small_integers(from, GDA_U16);
    vint unsigned_bits = (bits & 0x7fff) << 13;
    vint finite = (vint)((vfloat)unsigned_bits * 0x1p112f); // moves the exponent's bias
    vint special = (unsigned_bits >= (0x7c00 << 13)) & 0x7f800000;
    vint sign = (bits > 0x7fff) & INT32_MIN;
    return from_floats((vfloat)(finite | special | sign));
}

// x scale - shift for LANES adjacent numbers x, rounded once: the scale is a power of two, and
// types that float32 cannot hold are centred before they are narrowed.
INLINE vreal load_centred(const char *from, gda_type type, vreal scale, vreal shift) {
    vdouble wide;
    switch (type) {
    case GDA_F32: return from_floats(LOAD_AS(vfloat, float, from)) * scale - shift;
    case GDA_F16: return load_halves(from) * scale - shift;
    case GDA_F64: return centre_doubles(from, scale, shift);
    case GDA_I64: wide = LOAD_AS(vdouble, int64_t, from); break;
    case GDA_U64: wide = LOAD_AS(vdouble, uint64_t, from); break;
    case GDA_I32: wide = LOAD_AS(vdouble, int32_t, from); break;
    case GDA_U32: wide = LOAD_AS(vdouble, uint32_t, from); break;
    default: return from_integers(load_small_integers(from, type)) * scale - shift;
    }
    return centre_doubles(&wide, scale, shift);
}

// Enough fetches to keep up with reading one vector of this type.
INLINE void fetch_a_vector(gda_lookahead *ahead, gda_type type) {
    fetch(ahead);
    if (LANES * gda_type_size(type) > GDA_LINE) fetch(ahead);
}

// Run `statement` with `name` equal to `value`, and a constant for the two common types.
#define WITH_TYPE(name, value, statement)                                                          \
    if (value == GDA_F64) {                                                                        \
        const gda_type name = GDA_F64;                                                             \
        statement;                                                                                 \
    } else if (value == GDA_F32) {                                                                 \
        const gda_type name = GDA_F32;                                                             \
        statement;                                                                                 \
    } else {                                                                                       \
        const gda_type name = value;                                                               \
        statement;                                                                                 \
    }

// Room for one vector's worth of the caller's numbers, for when a load could overshoot.
typedef struct {
    char bytes[LANES * sizeof(double)];
} spare_vector;

// Where to load the vector that starts at `from`, in a matrix of adjacent values, without
// reading past its end. Lanes beyond the row hold anything.
INLINE const char *within(const gda_matrix *x, const char *from, gda_type type,
                          spare_vector *spare) {
    if (__builtin_expect(x->end - from >= LANES * gda_type_size(type), 1)) return from;
    *spare = (spare_vector){{0}};
    return memcpy(spare->bytes, from, (size_t)(x->end - from));
}

#endif
