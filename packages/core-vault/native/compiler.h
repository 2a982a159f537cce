/* All that differs between GCC or Clang and MSVC. */
#ifndef COMPILER_H
#define COMPILER_H

#include <stdint.h>

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define HAVE_AVX2
#elif defined(__aarch64__) || defined(_M_ARM64)
#define HAVE_NEON
#endif

/* An older compiler lacks the VNNI instructions, and builds the other kernels without this one. */
#if defined(HAVE_AVX2) && (__GNUC__ >= 9 || __clang_major__ >= 11 || _MSC_VER >= 1920)
#define HAVE_AVX512
#endif

#if defined(__GNUC__) || defined(__clang__)

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define TARGET_AVX2 __attribute__((target("avx2,fma")))
#define TARGET_AVX512 __attribute__((target("avx2,fma,avx512f,avx512bw,avx512vl,avx512vnni")))
#define KEEP_IN_REGISTERS(a, b) __asm__("" : "+x"(a), "+x"(b))
#define UNROLLED _Pragma("GCC unroll 4")
ALWAYS_INLINE void prefetch(const void *address) { __builtin_prefetch(address); }
ALWAYS_INLINE unsigned lowest_bit(uint64_t bits) { return (unsigned)__builtin_ctzll(bits); }

#else

#include <intrin.h>
#pragma fp_contract(off)

#define ALWAYS_INLINE static __forceinline
#define TARGET_AVX2
#define TARGET_AVX512
#define KEEP_IN_REGISTERS(a, b) (void)0
#define UNROLLED
ALWAYS_INLINE void prefetch(const void *address) {
#ifdef HAVE_NEON
    __prefetch(address);
#else
    _mm_prefetch((const char *)address, _MM_HINT_T0);
#endif
}
ALWAYS_INLINE unsigned lowest_bit(uint64_t bits) {
    unsigned long place;
    _BitScanForward64(&place, bits);
    return place;
}

#endif

/* Compilers know this idiom, and use the processor's own instruction where there is one. */
ALWAYS_INLINE unsigned count_bits(uint64_t bits) {
    bits -= bits >> 1 & 0x5555555555555555u;
    bits = (bits & 0x3333333333333333u) + (bits >> 2 & 0x3333333333333333u);
    return (unsigned)(((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0Fu) * 0x0101010101010101u >> 56);
}

#endif
