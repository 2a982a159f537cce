/* Plain C for any processor, in loops that compilers vectorise. It is the reference for the others. */
#include <float.h>
#include <string.h>

#include "vault.h"

#if FLT_EVAL_METHOD == 2 || defined(__FAST_MATH__)
#error "exact scores need IEEE arithmetic with no excess precision"
#endif

void portable_score(const Layout *layout, const float *const rows[SCORE_ROWS], const double *weights,
                    double scores[SCORE_ROWS]) {
    double totals[SCORE_ROWS] = {0};
    if (layout->l2) {
        for (size_t i = 0; i < layout->dim; i++)
            for (size_t r = 0; r < SCORE_ROWS; r++) {
                double gap = rows[r][i] - weights[i];
                totals[r] -= gap * gap;
            }
    } else {
        for (size_t i = 0; i < layout->dim; i++)
            for (size_t r = 0; r < SCORE_ROWS; r++) totals[r] += rows[r][i] * weights[i];
    }
    memcpy(scores, totals, sizeof totals);
}

static void add_run(const Layout *layout, const uint8_t *block, size_t run, const Probe *probe,
                    int32_t *dots) {
    uint16_t sums[LINE] = {0}; /* They may wrap on the way. */
    for (size_t group = run * RUN_GROUPS; group < smaller((run + 1) * RUN_GROUPS, layout->groups); group++) {
        const uint8_t *codes = block + layout->codes_offset + group * LINE;
        int8_t query[16]; /* One vector's worth. */
        for (size_t i = 0; i < sizeof query; i += GROUP_DIMS)
            memcpy(query + i, probe->codes + group * GROUP_DIMS, GROUP_DIMS);
        for (size_t at = 0; at < LINE; at += sizeof query)
            for (size_t i = 0; i < sizeof query; i++) sums[at + i] += (uint16_t)(codes[at + i] * query[i]);
    }
    for (size_t r = 0; r < BLOCK_ROWS; r++) {
        const uint16_t *own = sums + r * GROUP_DIMS, *unbias = probe->unbias + 2 * run;
        dots[r] += (int16_t)(own[0] + own[1] + unbias[0]) + (int16_t)(own[2] + own[3] + unbias[1]);
    }
}

static uint16_t filter_block(const Layout *layout, const uint8_t *block, const Probe *probe) {
    int32_t dots[BLOCK_ROWS] = {0};
    for (size_t run = 0; run < layout->runs; run++) add_run(layout, block, run, probe, dots);
    uint32_t headers[BLOCK_ROWS], scale_bits[BLOCK_ROWS], passed = 0;
    float scales[BLOCK_ROWS], half_squares[BLOCK_ROWS] = {0}, uppers[BLOCK_ROWS];
    memcpy(headers, block, LINE);
    for (size_t r = 0; r < BLOCK_ROWS; r++) scale_bits[r] = headers[r] & HEADER_SCALE;
    memcpy(scales, scale_bits, LINE);
    if (layout->l2) memcpy(half_squares, block + LINE, LINE);
    for (size_t r = 0; r < BLOCK_ROWS; r++) {
        float bound = (float)dots[r] + (float)(int32_t)(headers[r] & HEADER_ERROR) * probe->error_weight +
                      (float)(int32_t)(headers[r] & HEADER_NORM) * probe->norm_weight;
        uppers[r] = scales[r] * bound - half_squares[r] * probe->inverse_step;
    }
    for (size_t r = 0; r < BLOCK_ROWS; r++)
        if (!(uppers[r] < probe->floor) || headers[r] == probe->header) passed |= 1u << r;
    return (uint16_t)passed;
}

static unsigned filter(const Layout *layout, const uint8_t *blocks, size_t block_count, const Probe *probes,
                       size_t probe_count, Passed *passed) {
    unsigned any = 0;
    for (size_t q = 0; q < probe_count; q++)
        for (size_t block = 0; block < block_count; block++) {
            passed[q][block] = filter_block(layout, blocks + block * layout->block_bytes, &probes[q]);
            any |= (unsigned)(passed[q][block] != 0) << q;
        }
    return any;
}

static bool supported(void) { return true; }

const Kernel portable_kernel = {"portable", supported, filter, portable_score};
