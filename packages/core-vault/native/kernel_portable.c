/* For any processor: the compiler maps its generic vectors onto SSE2, or whatever there is. */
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

/* Each of these holds four bytes for each of four rows. */
typedef uint16_t Halves __attribute__((vector_size(16)));
typedef int16_t SignedHalves __attribute__((vector_size(16)));
typedef uint32_t Words __attribute__((vector_size(16)));
typedef int32_t Ints __attribute__((vector_size(16)));
typedef float Floats __attribute__((vector_size(16)));

enum { QUARTERS = BLOCK_ROWS / 4 };

static inline Words load(const uint8_t *bytes) {
    Words words;
    memcpy(&words, bytes, sizeof words);
    return words;
}

static inline Halves repeat_four_bytes(const void *bytes) {
    uint32_t four;
    memcpy(&four, bytes, sizeof four);
    return (Halves)(Words){four, four, four, four};
}

/* Adds one run's part of c.d. Rows and query are split alike, so the byte order does not matter. */
static inline void add_run(const Layout *layout, const uint8_t *block, size_t run, const Probe *probe,
                           Ints *dots) {
    Halves sums[QUARTERS]; /* They may wrap on the way. */
    for (size_t i = 0; i < QUARTERS; i++) sums[i] = repeat_four_bytes(probe->unbias + 2 * run);
    for (size_t group = run * RUN_GROUPS; group < smaller((run + 1) * RUN_GROUPS, layout->groups); group++) {
        Halves query = repeat_four_bytes(probe->codes + group * GROUP_DIMS);
        Halves low = (Halves)((SignedHalves)(query << 8) >> 8), high = (Halves)((SignedHalves)query >> 8);
        for (size_t i = 0; i < QUARTERS; i++) {
            Halves codes = (Halves)load(block + layout->codes_offset + group * LINE + 16 * i);
            sums[i] += (codes & 255) * low + (codes >> 8) * high;
        }
    }
    for (size_t i = 0; i < QUARTERS; i++)
        dots[i] += ((Ints)((Words)sums[i] << 16) >> 16) + ((Ints)sums[i] >> 16);
}

static inline uint16_t filter_block(const Layout *layout, const uint8_t *block, const Probe *probe) {
    Ints dots[QUARTERS] = {{0}}, passed = {0};
    for (size_t run = 0; run < layout->runs; run++) add_run(layout, block, run, probe, dots);
    for (size_t i = 0; i < QUARTERS; i++) {
        Words headers = load(block + 16 * i);
        Floats errors = __builtin_convertvector((Ints)(headers & HEADER_ERROR), Floats);
        Floats norms = __builtin_convertvector((Ints)(headers & HEADER_NORM), Floats);
        Floats upper = __builtin_convertvector(dots[i], Floats) + errors * probe->error_weight +
                       norms * probe->norm_weight;
        upper *= (Floats)(headers & HEADER_SCALE);
        if (layout->l2) upper -= (Floats)load(block + LINE + 16 * i) * probe->inverse_step;
        passed |=
            (~(upper < probe->floor) | (headers == probe->header)) & ((Ints){1, 2, 4, 8} << (int)(4 * i));
    }
    return (uint16_t)(passed[0] | passed[1] | passed[2] | passed[3]);
}

static unsigned filter(const Layout *layout, const uint8_t *blocks, size_t block_count, const Probe *probes,
                       size_t probe_count, Passed *passed) {
    return filter_each_block(filter_block, layout, blocks, block_count, probes, probe_count, passed);
}

static bool supported(void) { return true; }

const Kernel portable_kernel = {"portable", supported, filter, portable_score};
