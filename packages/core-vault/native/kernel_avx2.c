/* x86-64 with AVX2 and FMA. Only these functions use them, so the module loads on any x86-64. */
#include "loops.h"

#ifdef HAVE_AVX2
#include <immintrin.h>

/* Inlined with constant arguments, so that each caller gets its own unrolled loop. */
#define SPECIALISED ALWAYS_INLINE TARGET_AVX2

enum { PREFETCH_BYTES = 2048 };

SPECIALISED __m256i load(const void *bytes) { return _mm256_loadu_si256((const __m256i *)bytes); }

SPECIALISED void prefetch_ahead(const void *place, size_t ahead) {
    prefetch((const void *)((uintptr_t)place + ahead));
}

SPECIALISED __m256i field(__m256i headers, uint32_t mask) {
    return _mm256_and_si256(headers, _mm256_set1_epi32((int)mask));
}

/* A bit for each of eight rows, given their (c + 7.5).d. */
SPECIALISED unsigned passing(const uint8_t *line, __m256i dots, const Probe *probe, bool offsets,
                             float *bounds) {
    __m256i headers = load(line);
    __m256 errors = _mm256_cvtepi32_ps(field(headers, HEADER_ERROR));
    __m256 tails = _mm256_cvtepi32_ps(field(headers, HEADER_TAIL));
    __m256 slack = _mm256_fmadd_ps(errors, _mm256_set1_ps(probe->error_weight), _mm256_set1_ps(probe->base));
    slack = _mm256_fmadd_ps(tails, _mm256_set1_ps(probe->tail_weight), slack);
    __m256 upper = _mm256_mul_ps(_mm256_add_ps(_mm256_cvtepi32_ps(dots), slack),
                                 _mm256_castsi256_ps(field(headers, HEADER_SCALE)));
    if (offsets)
        upper = _mm256_fmadd_ps(_mm256_castsi256_ps(load(line + LINE)), _mm256_set1_ps(probe->offset_weight),
                                upper);
    _mm256_storeu_ps(bounds, upper);
    return (unsigned)_mm256_movemask_ps(_mm256_cmp_ps(upper, _mm256_set1_ps(probe->floor), _CMP_NLT_UQ));
}

SPECIALISED __m256i repeat_four_bytes(const void *bytes) {
    int32_t four;
    memcpy(&four, bytes, sizeof four);
    return _mm256_set1_epi32(four);
}

/* Adds one run's part of (c + 7.5).d, for a block's front and back eight rows. */
SPECIALISED void add_run(const uint8_t *line, size_t first, size_t lines, const Probe *probes, size_t tile,
                         __m256i *front_dots, __m256i *back_dots) {
    __m256i front[TILE], back[TILE], nibble = _mm256_set1_epi8(15), ones = _mm256_set1_epi16(1);
    for (size_t q = 0; q < tile; q++) front[q] = back[q] = _mm256_setzero_si256();
    UNROLLED
    for (size_t number = 0; number < lines; number++, line += LINE) {
        __m256i front_bytes = load(line), back_bytes = load(line + LINE / 2);
        prefetch_ahead(line, PREFETCH_BYTES);
        UNROLLED
        for (int high = 0; high < 2; high++) {
            __m256i front_codes =
                _mm256_and_si256(high ? _mm256_srli_epi16(front_bytes, 4) : front_bytes, nibble);
            __m256i back_codes =
                _mm256_and_si256(high ? _mm256_srli_epi16(back_bytes, 4) : back_bytes, nibble);
            UNROLLED
            for (size_t q = 0; q < tile; q++) {
                __m256i query = repeat_four_bytes(probes[q].codes + (first + number) * LINE_CODES + 4 * high);
                front[q] = _mm256_add_epi16(front[q], _mm256_maddubs_epi16(front_codes, query));
                back[q] = _mm256_add_epi16(back[q], _mm256_maddubs_epi16(back_codes, query));
                KEEP_IN_REGISTERS(front[q], back[q]); /* Or GCC regroups the sums and runs out of them. */
            }
        }
    }
    for (size_t q = 0; q < tile; q++) {
        front_dots[q] = _mm256_add_epi32(front_dots[q], _mm256_madd_epi16(front[q], ones));
        back_dots[q] = _mm256_add_epi32(back_dots[q], _mm256_madd_epi16(back[q], ones));
    }
}

SPECIALISED unsigned filter_tile(const Layout *layout, const uint8_t *block, size_t block_count,
                                 const Probe *given, size_t tile, Passed *passed, size_t lines) {
    Probe probes[TILE]; /* Copied, so that no store can be thought to change them. */
    for (size_t q = 0; q < tile; q++) probes[q] = given[q];
    unsigned seen[TILE] = {0}, any = 0;
    bool offsets = layout->offsets;
    size_t codes_offset = layout->codes_offset;
    for (size_t number = 0; number < block_count; number++, block += codes_offset + lines * LINE) {
        __m256i front[TILE], back[TILE];
        for (size_t q = 0; q < tile; q++) front[q] = back[q] = _mm256_setzero_si256();
        prefetch_ahead(block, PREFETCH_BYTES);
        if (offsets) prefetch_ahead(block + LINE, PREFETCH_BYTES);
        size_t first = 0;
        for (; first + RUN_LINES <= lines; first += RUN_LINES)
            add_run(block + codes_offset + first * LINE, first, RUN_LINES, probes, tile, front, back);
        if (first < lines)
            add_run(block + codes_offset + first * LINE, first, lines - first, probes, tile, front, back);
        UNROLLED
        for (size_t q = 0; q < tile; q++) {
            float *bounds = passed[q].bounds + number * BLOCK_ROWS;
            unsigned bits = passing(block, front[q], &probes[q], offsets, bounds) |
                            passing(block + LINE / 2, back[q], &probes[q], offsets, bounds + 8) << 8;
            seen[q] |= passed[q].bits[number] = (uint16_t)bits;
        }
    }
    for (size_t q = 0; q < tile; q++) any |= (unsigned)(seen[q] != 0) << q;
    return any;
}

static TARGET_AVX2 unsigned filter(const Layout *layout, const uint8_t *blocks, size_t block_count,
                                   const Probe *probes, size_t probe_count, Passed *passed) {
    /* With a single run, as for multivectors, no 32-bit sums take up registers. */
    bool one_run = layout->lines == RUN_LINES;
    if (probe_count == TILE)
        return one_run ? filter_tile(layout, blocks, block_count, probes, TILE, passed, RUN_LINES)
                       : filter_tile(layout, blocks, block_count, probes, TILE, passed, layout->lines);
    unsigned any = 0;
    for (size_t q = 0; q < probe_count; q++)
        any |= (one_run ? filter_tile(layout, blocks, block_count, probes + q, 1, passed + q, RUN_LINES)
                        : filter_tile(layout, blocks, block_count, probes + q, 1, passed + q, layout->lines))
               << q;
    return any;
}

/* A multiplication and an addition, never fused, as in plain_score. */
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
    bool adjacent =
        (uintptr_t)rows[SCORE_ROWS - 1] - (uintptr_t)rows[0] == (SCORE_ROWS - 1) * dim * sizeof(float);
    size_t i = 0;
    for (; i + 4 <= dim; i += 4) {
        if (adjacent) {
            size_t ahead = PREFETCH_BYTES + (dim + i) * SCORE_ROWS * sizeof(float);
            prefetch_ahead(rows[0], ahead);
            prefetch_ahead(rows[0], ahead + LINE);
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

static TARGET_AVX2 void score(const Layout *layout, const float *const rows[SCORE_ROWS],
                              const double *weights, double scores[SCORE_ROWS]) {
    if (layout->l2)
        score_lanes(layout->dim, rows, weights, scores, true);
    else
        score_lanes(layout->dim, rows, weights, scores, false);
}

static TARGET_AVX2 int32_t fine_dot(const int8_t *row, const int16_t *query, size_t count) {
    __m256i totals = _mm256_setzero_si256();
    UNROLLED
    for (size_t i = 0; i < count; i += FINE_STEP) {
        __m256i codes = _mm256_cvtepi8_epi16(_mm_loadu_si128((const __m128i *)(row + i)));
        totals = _mm256_add_epi32(totals, _mm256_madd_epi16(codes, load(query + i)));
    }
    __m128i four = _mm_add_epi32(_mm256_castsi256_si128(totals), _mm256_extracti128_si256(totals, 1));
    __m128i two = _mm_add_epi32(four, _mm_unpackhi_epi64(four, four));
    return _mm_cvtsi128_si32(two) + _mm_extract_epi32(two, 1);
}

static TARGET_AVX2 void rotate(const Layout *layout, const float *vector, float *rotated) {
    plain_rotate(layout, vector, rotated);
}

static TARGET_AVX2 uint32_t check(const void *row, const uint32_t *keys, size_t count) {
    return plain_check(row, keys, count);
}

const Kernel avx2_kernel = {"avx2", filter, score, fine_dot, rotate, check};
#endif
