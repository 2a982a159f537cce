/* For any processor: plain C, in loops that a compiler can map onto SSE2, or whatever there is. */
#include <float.h>

#include "loops.h"

#if FLT_EVAL_METHOD == 2 || defined(__FAST_MATH__) || defined(_M_FP_FAST)
#error "exact scores need IEEE arithmetic with no excess precision"
#endif

/* Adds one run's part of (c + 7.5).d. Each row has two 16-bit words in a line, and a sum for each. */
static inline void add_run(const uint8_t *line, const int8_t *codes, size_t lines, int32_t *dots) {
    int16_t sums[2 * BLOCK_ROWS] = {0};
    for (; lines; lines--, line += LINE, codes += LINE_CODES) {
        uint16_t words[2 * BLOCK_ROWS];
        memcpy(words, line, LINE);
        for (size_t row = 0; row < BLOCK_ROWS; row++)
            for (size_t half = 0; half < 2; half++) {
                uint16_t word = words[2 * row + half];
                const int8_t *d = codes + 2 * half;
                sums[2 * row + half] += (int16_t)((word & 15) * d[0] + (word >> 8 & 15) * d[1] +
                                                  (word >> 4 & 15) * d[4] + (word >> 12) * d[5]);
            }
    }
    for (size_t row = 0; row < BLOCK_ROWS; row++) dots[row] += sums[2 * row] + sums[2 * row + 1];
}

static inline uint16_t filter_block(const Layout *layout, const uint8_t *block, const Probe *probe,
                                    float *restrict bounds) {
    int32_t dots[BLOCK_ROWS] = {0}, headers[BLOCK_ROWS], scale_bits[BLOCK_ROWS];
    for (size_t first = 0; first < layout->lines; first += RUN_LINES)
        add_run(block + layout->codes_offset + first * LINE, probe->codes + first * LINE_CODES,
                smaller(RUN_LINES, layout->lines - first), dots);

    float scales[BLOCK_ROWS], offsets[BLOCK_ROWS] = {0};
    memcpy(headers, block, LINE);
    if (layout->offsets) memcpy(offsets, block + LINE, LINE);
    for (size_t row = 0; row < BLOCK_ROWS; row++) scale_bits[row] = headers[row] & (int32_t)HEADER_SCALE;
    memcpy(scales, scale_bits, LINE);
    int32_t any = 0;
    for (size_t row = 0; row < BLOCK_ROWS; row++) {
        float steps = (float)dots[row] + probe->base +
                      (float)(headers[row] & (int32_t)HEADER_ERROR) * probe->error_weight +
                      (float)(headers[row] & (int32_t)HEADER_TAIL) * probe->tail_weight;
        bounds[row] = steps * scales[row] + offsets[row] * probe->offset_weight;
        any |= !(bounds[row] < probe->floor);
    }
    unsigned passed = 0;
    for (size_t row = 0; any && row < BLOCK_ROWS; row++)
        passed |= (unsigned)!(bounds[row] < probe->floor) << row;
    return (uint16_t)passed;
}

static unsigned filter(const Layout *layout, Lane *lanes, size_t lane_count, size_t block_count) {
    return filter_each_block(filter_block, layout, lanes, lane_count, block_count);
}

const Kernel portable_kernel = {"portable",   filter,      plain_score,        plain_fine_dot,
                                plain_rotate, plain_check, plain_least_hamming};
