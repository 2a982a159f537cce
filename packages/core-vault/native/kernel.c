/* Which kernels this processor runs. */
#include "vault.h"

#if defined(HAVE_AVX2) && defined(_MSC_VER)
#include <intrin.h>
#include <windows.h>

static bool has_avx2(void) {
    enum { AVX2_FEATURE = 40, FMA_BIT = 1 << 12 };
    int registers[4];
    __cpuid(registers, 1);
    return IsProcessorFeaturePresent(AVX2_FEATURE) && (registers[2] & FMA_BIT);
}

static inline bool has_avx512(void) {
    enum { AVX512_FEATURE = 41, BW_BIT = 30, VL_BIT = 31, VNNI_BIT = 11 };
    if (!IsProcessorFeaturePresent(AVX512_FEATURE)) return false;
    int registers[4];
    __cpuidex(registers, 7, 0);
    unsigned ebx = (unsigned)registers[1], ecx = (unsigned)registers[2];
    return ebx >> BW_BIT & ebx >> VL_BIT & ecx >> VNNI_BIT & 1;
}
#elif defined(HAVE_AVX2)
static bool has_avx2(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }

#ifdef HAVE_AVX512
static bool has_avx512(void) {
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("avx512vnni");
}
#endif
#endif

const Kernel *supported_kernel(size_t place) {
#ifdef HAVE_AVX512
    if (has_avx2() && has_avx512() && place-- == 0) return &avx512_kernel;
#endif
#ifdef HAVE_AVX2
    if (has_avx2() && place-- == 0) return &avx2_kernel;
#endif
#ifdef HAVE_NEON
    if (place-- == 0) return &neon_kernel;
#endif
    return place == 0 ? &portable_kernel : NULL;
}
