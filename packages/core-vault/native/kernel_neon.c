/* 64-bit Arm. A vector holds a line's codes for four rows. */
#include "loops.h"

#ifdef HAVE_NEON
#include <arm_neon.h>

enum { QUARTERS = BLOCK_ROWS / 4 };

/* A bit for each of four rows, given their (c + 7.5).d. */
static inline unsigned passing(const Layout *layout, const uint8_t *line, int32x4_t dots, const Probe *probe,
                               float *bounds) {
    static const uint32_t row_bits[4] = {1, 2, 4, 8};
    uint32x4_t headers = vreinterpretq_u32_u8(vld1q_u8(line));
    float32x4_t errors = vcvtq_f32_u32(vandq_u32(headers, vdupq_n_u32(HEADER_ERROR)));
    float32x4_t tails = vcvtq_f32_u32(vandq_u32(headers, vdupq_n_u32(HEADER_TAIL)));
    float32x4_t upper = vaddq_f32(vcvtq_f32_s32(dots), vdupq_n_f32(probe->base));
    upper = vfmaq_n_f32(vfmaq_n_f32(upper, errors, probe->error_weight), tails, probe->tail_weight);
    upper = vmulq_f32(upper, vreinterpretq_f32_u32(vandq_u32(headers, vdupq_n_u32(HEADER_SCALE))));
    if (layout->offsets)
        upper = vfmaq_n_f32(upper, vreinterpretq_f32_u8(vld1q_u8(line + LINE)), probe->offset_weight);
    vst1q_f32(bounds, upper);
    return vaddvq_u32(vbicq_u32(vld1q_u32(row_bits), vcltq_f32(upper, vdupq_n_f32(probe->floor))));
}

static inline int8x16_t repeat_four_bytes(const int8_t *bytes) {
    int32_t four;
    memcpy(&four, bytes, sizeof four);
    return vreinterpretq_s8_s32(vdupq_n_s32(four));
}

static inline uint16_t filter_block(const Layout *layout, const uint8_t *block, const Probe *probe,
                                    float *bounds) {
    int32x4_t dots[QUARTERS];
    for (size_t i = 0; i < QUARTERS; i++) dots[i] = vdupq_n_s32(0);
    for (size_t first = 0; first < layout->lines; first += RUN_LINES) {
        int16x8_t front[QUARTERS], back[QUARTERS]; /* Four partial sums for each of two rows. */
        for (size_t i = 0; i < QUARTERS; i++) front[i] = back[i] = vdupq_n_s16(0);
        for (size_t line = first; line < smaller(first + RUN_LINES, layout->lines); line++) {
            int8x16_t for_low = repeat_four_bytes(probe->codes + line * LINE_CODES);
            int8x16_t for_high = repeat_four_bytes(probe->codes + line * LINE_CODES + 4);
            for (size_t i = 0; i < QUARTERS; i++) {
                uint8x16_t bytes = vld1q_u8(block + layout->codes_offset + line * LINE + 16 * i);
                int8x16_t low = vreinterpretq_s8_u8(vandq_u8(bytes, vdupq_n_u8(15)));
                int8x16_t high = vreinterpretq_s8_u8(vshrq_n_u8(bytes, 4));
                front[i] = vmlal_s8(front[i], vget_low_s8(low), vget_low_s8(for_low));
                front[i] = vmlal_s8(front[i], vget_low_s8(high), vget_low_s8(for_high));
                back[i] = vmlal_high_s8(vmlal_high_s8(back[i], low, for_low), high, for_high);
            }
        }
        for (size_t i = 0; i < QUARTERS; i++) dots[i] = vpadalq_s16(dots[i], vpaddq_s16(front[i], back[i]));
    }
    unsigned passed = 0;
    for (size_t i = 0; i < QUARTERS; i++)
        passed |= passing(layout, block + 16 * i, dots[i], probe, bounds + 4 * i) << 4 * i;
    return (uint16_t)passed;
}

static unsigned filter(const Layout *layout, Lane *lanes, size_t lane_count, size_t block_count) {
    return filter_each_block(filter_block, layout, lanes, lane_count, block_count);
}

const Kernel neon_kernel = {"neon",       filter,      plain_score,        plain_fine_dot,
                            plain_rotate, plain_check, plain_least_hamming};
#endif
