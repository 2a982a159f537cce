/* x86-64 with AVX2 and FMA. Only these functions use them, so the module loads on any x86-64. */
#include "vault.h"

#ifdef HAVE_AVX2
#include <immintrin.h>
#include <string.h>

#define AVX2 __attribute__((target("avx2,fma")))
/* Inlined with constant arguments, so that each caller gets its own unrolled loop. */
#define SPECIALISED static inline __attribute__((always_inline)) AVX2

enum { PREFETCH_BYTES = 2048 };

SPECIALISED __m256i load(const uint8_t *bytes) { return _mm256_loadu_si256((const __m256i *)bytes); }

SPECIALISED void prefetch(const void *near, size_t ahead) {
    _mm_prefetch((const char *)((uintptr_t)near + ahead), _MM_HINT_T0);
}

SPECIALISED __m256i field(__m256i headers, uint32_t mask) {
    return _mm256_and_si256(headers, _mm256_set1_epi32((int)mask));
}

/* A bit for each of eight rows, given their c.d. */
SPECIALISED unsigned passing(const uint8_t *line, __m256i dots, const Probe *probe, bool l2) {
    __m256i headers = load(line);
    __m256 errors = _mm256_cvtepi32_ps(field(headers, HEADER_ERROR));
    __m256 norms = _mm256_cvtepi32_ps(field(headers, HEADER_NORM));
    __m256 upper = _mm256_fmadd_ps(errors, _mm256_set1_ps(probe->error_weight), _mm256_cvtepi32_ps(dots));
    upper = _mm256_fmadd_ps(norms, _mm256_set1_ps(probe->norm_weight), upper);
    upper = _mm256_mul_ps(upper, _mm256_castsi256_ps(field(headers, HEADER_SCALE)));
    if (l2)
        upper = _mm256_fnmadd_ps(_mm256_castsi256_ps(load(line + LINE)), _mm256_set1_ps(probe->inverse_step),
                                 upper);
    __m256 reaches = _mm256_cmp_ps(upper, _mm256_set1_ps(probe->floor), _CMP_NLT_UQ);
    __m256i alike = _mm256_cmpeq_epi32(headers, _mm256_set1_epi32((int)probe->header));
    return (unsigned)_mm256_movemask_ps(_mm256_or_ps(reaches, _mm256_castsi256_ps(alike)));
}

SPECIALISED __m256i repeat_four_bytes(const void *bytes) {
    int32_t four;
    memcpy(&four, bytes, sizeof four);
    return _mm256_set1_epi32(four);
}

/* Adds one run's part of c.d, for a block's low and high eight rows. The 16-bit sums may wrap on the way. */
SPECIALISED void add_run(const uint8_t *line, size_t run, size_t groups, const Probe *probes, size_t tile,
                         __m256i *low_dots, __m256i *high_dots) {
    __m256i low[TILE], high[TILE], ones = _mm256_set1_epi16(1);
    for (size_t q = 0; q < tile; q++) low[q] = high[q] = repeat_four_bytes(probes[q].unbias + 2 * run);
#pragma GCC unroll 8
    for (size_t group = 0; group < groups; group++, line += LINE) {
        __m256i low_codes = load(line), high_codes = load(line + LINE / 2);
        prefetch(line, PREFETCH_BYTES);
        for (size_t q = 0; q < tile; q++) {
            __m256i query = repeat_four_bytes(probes[q].codes + (run * RUN_GROUPS + group) * GROUP_DIMS);
            low[q] = _mm256_add_epi16(low[q], _mm256_maddubs_epi16(low_codes, query));
            high[q] = _mm256_add_epi16(high[q], _mm256_maddubs_epi16(high_codes, query));
            __asm__(""
                    : "+x"(low[q]), "+x"(high[q])); /* Or GCC regroups the sums and runs out of registers. */
        }
    }
    for (size_t q = 0; q < tile; q++) {
        low_dots[q] = _mm256_add_epi32(low_dots[q], _mm256_madd_epi16(low[q], ones));
        high_dots[q] = _mm256_add_epi32(high_dots[q], _mm256_madd_epi16(high[q], ones));
    }
}

SPECIALISED unsigned filter_tile(const Layout *layout, const uint8_t *block, size_t block_count,
                                 const Probe *probes, size_t tile, Passed *passed, bool l2, size_t groups) {
    unsigned seen[TILE] = {0}, any = 0;
    size_t whole_runs = groups / RUN_GROUPS, odd_groups = groups % RUN_GROUPS;
    for (size_t number = 0; number < block_count; number++, block += layout->block_bytes) {
        __m256i low[TILE] = {0}, high[TILE] = {0};
        prefetch(block, PREFETCH_BYTES);
        if (l2) prefetch(block + LINE, PREFETCH_BYTES);
        const uint8_t *line = block + layout->codes_offset;
        for (size_t run = 0; run < whole_runs; run++, line += RUN_GROUPS * LINE)
            add_run(line, run, RUN_GROUPS, probes, tile, low, high);
        if (odd_groups) add_run(line, whole_runs, odd_groups, probes, tile, low, high);
        unsigned bits[TILE];
        for (size_t q = 0; q < tile; q++)
            bits[q] = passing(block, low[q], &probes[q], l2) |
                      passing(block + LINE / 2, high[q], &probes[q], l2) << 8;
        for (size_t q = 0; q < tile; q++) seen[q] |= passed[q][number] = (uint16_t)bits[q];
    }
    for (size_t q = 0; q < tile; q++) any |= (unsigned)(seen[q] != 0) << q;
    return any;
}

static AVX2 unsigned filter(const Layout *layout, const uint8_t *blocks, size_t block_count,
                            const Probe *probes, size_t probe_count, Passed *passed) {
    /* With a single run, as for multivectors, no 32-bit sums take up registers. */
    if (probe_count == TILE && layout->groups == RUN_GROUPS && !layout->l2)
        return filter_tile(layout, blocks, block_count, probes, TILE, passed, false, RUN_GROUPS);
    if (probe_count == TILE)
        return layout->l2
                   ? filter_tile(layout, blocks, block_count, probes, TILE, passed, true, layout->groups)
                   : filter_tile(layout, blocks, block_count, probes, TILE, passed, false, layout->groups);
    unsigned any = 0;
    for (size_t q = 0; q < probe_count; q++)
        any |= filter_tile(layout, blocks, block_count, probes + q, 1, passed + q, layout->l2, layout->groups)
               << q;
    return any;
}

/* A multiplication and an addition, never fused, as in portable_score. */
SPECIALISED __m256d add_term(__m256d totals, __m128 components, double weight, bool l2) {
    __m256d values = _mm256_cvtps_pd(components), weights = _mm256_set1_pd(weight);
    __m256d gaps = _mm256_sub_pd(values, weights);
    return l2 ? _mm256_sub_pd(totals, _mm256_mul_pd(gaps, gaps))
              : _mm256_add_pd(totals, _mm256_mul_pd(values, weights));
}

/* Each lane sums one row, which keeps the order of addition. */
SPECIALISED void score_lanes(size_t dim, const float *const rows[SCORE_ROWS], const double *weights,
                             double scores[SCORE_ROWS], bool l2) {
    __m256d low = _mm256_setzero_pd(), high = low;
    /* In a plain scan the next rows follow these; otherwise fetching them would waste bandwidth. */
    bool adjacent = (size_t)(rows[SCORE_ROWS - 1] - rows[0]) == (SCORE_ROWS - 1) * dim;
    size_t i = 0;
    for (; i + 4 <= dim; i += 4) {
        if (adjacent) {
            size_t ahead = PREFETCH_BYTES + (dim + i) * SCORE_ROWS * sizeof(float);
            prefetch(rows[0], ahead);
            prefetch(rows[0], ahead + LINE);
        }
        __m256 pairs[4];
        for (size_t r = 0; r < 4; r++)
            pairs[r] = _mm256_set_m128(_mm_loadu_ps(rows[r + 4] + i), _mm_loadu_ps(rows[r] + i));
        __m256 a = _mm256_unpacklo_ps(pairs[0], pairs[1]), b = _mm256_unpacklo_ps(pairs[2], pairs[3]);
        __m256 c = _mm256_unpackhi_ps(pairs[0], pairs[1]), d = _mm256_unpackhi_ps(pairs[2], pairs[3]);
        __m256 columns[4] = {_mm256_shuffle_ps(a, b, 0x44), _mm256_shuffle_ps(a, b, 0xEE),
                             _mm256_shuffle_ps(c, d, 0x44), _mm256_shuffle_ps(c, d, 0xEE)};
        for (size_t j = 0; j < 4; j++) {
            low = add_term(low, _mm256_castps256_ps128(columns[j]), weights[i + j], l2);
            high = add_term(high, _mm256_extractf128_ps(columns[j], 1), weights[i + j], l2);
        }
    }
    for (; i < dim; i++) {
        low = add_term(low, _mm_setr_ps(rows[0][i], rows[1][i], rows[2][i], rows[3][i]), weights[i], l2);
        high = add_term(high, _mm_setr_ps(rows[4][i], rows[5][i], rows[6][i], rows[7][i]), weights[i], l2);
    }
    _mm256_storeu_pd(scores, low);
    _mm256_storeu_pd(scores + 4, high);
}

static AVX2 void score(const Layout *layout, const float *const rows[SCORE_ROWS], const double *weights,
                       double scores[SCORE_ROWS]) {
    if (layout->l2)
        score_lanes(layout->dim, rows, weights, scores, true);
    else
        score_lanes(layout->dim, rows, weights, scores, false);
}

static bool supported(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }

const Kernel avx2_kernel = {"avx2", supported, filter, score};
#endif
