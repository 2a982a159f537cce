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
#elif defined(HAVE_AVX2)
static bool has_avx2(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }
#endif

const Kernel *supported_kernel(size_t place) {
#ifdef HAVE_AVX2
    if (has_avx2() && place-- == 0) return &avx2_kernel;
#endif
#ifdef HAVE_NEON
    if (place-- == 0) return &neon_kernel;
#endif
    return place == 0 ? &portable_kernel : NULL;
}
