/* 64-bit Arm. A vector holds one group of codes for four rows. */
#include "vault.h"

#ifdef HAVE_NEON
#include <arm_neon.h>
#include <string.h>
#ifdef __linux__
#include <sys/auxv.h>
#endif

enum { QUARTERS = BLOCK_ROWS / 4 };

/* A bit for each of four rows, given their c.d. */
static inline unsigned passing(const Layout *layout, const uint8_t *line, int32x4_t dots,
                               const Probe *probe) {
    static const uint32_t row_bits[4] = {1, 2, 4, 8};
    uint32x4_t headers = vreinterpretq_u32_u8(vld1q_u8(line));
    float32x4_t errors = vcvtq_f32_u32(vandq_u32(headers, vdupq_n_u32(HEADER_ERROR)));
    float32x4_t norms = vcvtq_f32_u32(vandq_u32(headers, vdupq_n_u32(HEADER_NORM)));
    float32x4_t upper = vfmaq_n_f32(vcvtq_f32_s32(dots), errors, probe->error_weight);
    upper = vfmaq_n_f32(upper, norms, probe->norm_weight);
    upper = vmulq_f32(upper, vreinterpretq_f32_u32(vandq_u32(headers, vdupq_n_u32(HEADER_SCALE))));
    if (layout->l2)
        upper = vfmaq_n_f32(upper, vreinterpretq_f32_u8(vld1q_u8(line + LINE)), -probe->inverse_step);
    uint32x4_t passed = vornq_u32(vceqq_u32(headers, vdupq_n_u32(probe->header)),
                                  vcltq_f32(upper, vdupq_n_f32(probe->floor)));
    return vaddvq_u32(vandq_u32(passed, vld1q_u32(row_bits)));
}

static inline uint16_t filter_block(const Layout *layout, const uint8_t *block, const Probe *probe) {
    int32x4_t dots[QUARTERS];
    for (size_t i = 0; i < QUARTERS; i++) dots[i] = vdupq_n_s32(0);
    for (size_t first = 0; first < layout->groups; first += RUN_GROUPS) {
        int16x8_t low[QUARTERS], high[QUARTERS]; /* Four partial sums for each of two rows. */
        for (size_t i = 0; i < QUARTERS; i++) low[i] = high[i] = vdupq_n_s16(0);
        for (size_t group = first; group < smaller(first + RUN_GROUPS, layout->groups); group++) {
            const uint8_t *line = block + layout->codes_offset + group * LINE;
            int32_t four;
            memcpy(&four, probe->codes + group * GROUP_DIMS, sizeof four);
            int8x16_t query = vreinterpretq_s8_s32(vdupq_n_s32(four));
            for (size_t i = 0; i < QUARTERS; i++) {
                /* NEON multiplies signed by signed, so the bias comes off the codes and not off the sums. */
                int8x16_t codes =
                    vreinterpretq_s8_u8(veorq_u8(vld1q_u8(line + 16 * i), vdupq_n_u8(CODE_BIAS)));
                low[i] = vmlal_s8(low[i], vget_low_s8(codes), vget_low_s8(query));
                high[i] = vmlal_high_s8(high[i], codes, query);
            }
        }
        for (size_t i = 0; i < QUARTERS; i++) dots[i] = vpadalq_s16(dots[i], vpaddq_s16(low[i], high[i]));
    }
    unsigned passed = 0;
    for (size_t i = 0; i < QUARTERS; i++) passed |= passing(layout, block + 16 * i, dots[i], probe) << 4 * i;
    return (uint16_t)passed;
}

static unsigned filter(const Layout *layout, const uint8_t *blocks, size_t block_count, const Probe *probes,
                       size_t probe_count, Passed *passed) {
    return filter_each_block(filter_block, layout, blocks, block_count, probes, probe_count, passed);
}

static bool supported(void) {
#ifdef __linux__
    return getauxval(AT_HWCAP) & HWCAP_ASIMD;
#else
    return true;
#endif
}

const Kernel neon_kernel = {"neon", supported, filter, portable_score};
#endif
