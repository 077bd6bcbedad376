// Built with no instruction-set flags: it must run on every processor.
#include "runtime/cpu.h"

#define DECLARE_TARGET(name)                                                                       \
    extern const gda_score_kernels gda_##name##_score32, gda_##name##_score64;                     \
    extern const gda_fit_kernels gda_##name##_fit64;                                               \
    extern const gda_screen_kernels gda_##name##_screen16;                                         \
    extern const gda_sum_kernels gda_##name##_sum32, gda_##name##_sum16
#define TARGET(name, integers)                                                                     \
    {#name,                                                                                        \
     &gda_##name##_score32,                                                                        \
     &gda_##name##_score64,                                                                        \
     &gda_##name##_fit64,                                                                          \
     &gda_##name##_sum32,                                                                          \
     &gda_##integers##_sum16,                                                                      \
     &gda_##integers##_screen16}

DECLARE_TARGET(baseline);

#ifdef GDA_X86
#include <cpuid.h>

DECLARE_TARGET(avx2);
DECLARE_TARGET(avx512);

static const gda_target WITH_VNNI[] = {TARGET(baseline, baseline), TARGET(avx2, avx2),
                                       TARGET(avx512, avx512)};
static const gda_target WITHOUT_VNNI[] = {TARGET(baseline, baseline), TARGET(avx2, avx2),
                                          TARGET(avx512, avx2)};

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

int gda_supported_targets(const gda_target **targets) {
    *targets = WITHOUT_VNNI;
    enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xe6 };
    unsigned a, b, c, d, saved;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA)) return 1;
    // The processor's word is not enough: the system must save the registers too.
    __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d)) return 1;
    if (!has_all(saved, SAVES_YMM) || !has_all(b, bit_AVX2)) return 1;
    if (has_all(c, bit_AVX512VNNI)) *targets = WITH_VNNI;
    unsigned avx512 = bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL;
    return has_all(saved, SAVES_ZMM) && has_all(b, avx512) ? 3 : 2;
}
#else
static const gda_target TARGETS[] = {TARGET(baseline, baseline)};

int gda_supported_targets(const gda_target **targets) {
    *targets = TARGETS;
    return 1;
}
#endif
