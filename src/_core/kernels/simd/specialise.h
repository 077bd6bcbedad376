// How one kernel source becomes many loops: by inlining with constant arguments.
#ifndef GDA_SPECIALISE_H
#define GDA_SPECIALISE_H

#define INLINE static inline __attribute__((always_inline))
// A pass is kept out of line, so that its loop has the registers to itself.
#define PASS static __attribute__((noinline))
// Hides how a pointer steps, or the compiler keeps one counter on the stack for each unrolled use.
#define OPAQUE(pointer)                                                                            \
    __extension__({                                                                                \
        __typeof__(pointer) hidden = (pointer);                                                    \
        __asm__("" : "+r"(hidden));                                                                \
        hidden;                                                                                    \
    })
#ifdef __clang__
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define UNROLL _Pragma("GCC unroll 16")
#endif

// Run `statement` with `name` a compile-time constant equal to `value`, in 1..limit (at most 12).
#define CONSTANT_CASE(n, name, limit, statement)                                                   \
    case n:                                                                                        \
        if (n <= limit) {                                                                          \
            const int name = n <= limit ? n : 1;                                                   \
            statement;                                                                             \
        }                                                                                          \
        break;
#define WITH_CONSTANT(name, value, limit, statement)                                               \
    switch (value) {                                                                               \
        CONSTANT_CASE(1, name, limit, statement)                                                   \
        CONSTANT_CASE(2, name, limit, statement)                                                   \
        CONSTANT_CASE(3, name, limit, statement)                                                   \
        CONSTANT_CASE(4, name, limit, statement)                                                   \
        CONSTANT_CASE(5, name, limit, statement)                                                   \
        CONSTANT_CASE(6, name, limit, statement)                                                   \
        CONSTANT_CASE(7, name, limit, statement)                                                   \
        CONSTANT_CASE(8, name, limit, statement)                                                   \
        CONSTANT_CASE(9, name, limit, statement)                                                   \
        CONSTANT_CASE(10, name, limit, statement)                                                  \
        CONSTANT_CASE(11, name, limit, statement)                                                  \
        CONSTANT_CASE(12, name, limit, statement)                                                  \
    }

#define PASTE_EXPANDED(a, b, c) a##b##c
#define PASTE(a, b, c) PASTE_EXPANDED(a, b, c)

#endif
