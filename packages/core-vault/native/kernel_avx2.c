/* x86-64 with AVX2 and FMA. Only these functions use them, so the module loads on any x86-64. */
#include "loops.h"

#ifdef HAVE_AVX2
#include <immintrin.h>

/* Inlined with constant arguments, so that each caller gets its own unrolled loop. */
#define SPECIALISED ALWAYS_INLINE TARGET_AVX2

enum { PREFETCH_BYTES = 768, SHORT_LINES = 4 };

typedef enum { ONE_LANE, SHARED_BLOCKS, SHARED_PROBE } Sharing;

SPECIALISED __m256i load(const void *bytes) { return _mm256_loadu_si256((const __m256i *)bytes); }

SPECIALISED void prefetch_ahead(const void *place, size_t ahead) {
    prefetch((const void *)((uintptr_t)place + ahead));
}

SPECIALISED __m256i field(__m256i headers, uint32_t mask) {
    return _mm256_and_si256(headers, _mm256_set1_epi32((int)mask));
}

/* The headers of eight rows. */
typedef struct {
    __m256 scales, errors, tails, offsets;
} Headers;

SPECIALISED Headers read_headers(const uint8_t *line, bool offsets) {
    __m256i words = load(line);
    return (Headers){_mm256_castsi256_ps(field(words, HEADER_SCALE)),
                     _mm256_cvtepi32_ps(field(words, HEADER_ERROR)),
                     _mm256_cvtepi32_ps(field(words, HEADER_TAIL)),
                     offsets ? _mm256_castsi256_ps(load(line + LINE)) : _mm256_setzero_ps()};
}

/* A bit for each of eight rows, given their (c + 7.5).d. */
SPECIALISED unsigned passing(const Headers *rows, __m256i dots, const Probe *probe, bool offsets,
                             float *bounds) {
    __m256 steps = _mm256_add_ps(_mm256_cvtepi32_ps(dots), _mm256_set1_ps(probe->base));
    steps = _mm256_fmadd_ps(rows->errors, _mm256_set1_ps(probe->error_weight), steps);
    steps = _mm256_fmadd_ps(rows->tails, _mm256_set1_ps(probe->tail_weight), steps);
    __m256 upper = _mm256_mul_ps(steps, rows->scales);
    if (offsets) upper = _mm256_fmadd_ps(rows->offsets, _mm256_set1_ps(probe->offset_weight), upper);
    _mm256_storeu_ps(bounds, upper);
    return (unsigned)_mm256_movemask_ps(_mm256_cmp_ps(upper, _mm256_set1_ps(probe->floor), _CMP_NLT_UQ));
}

SPECIALISED __m256i repeat_four_bytes(const void *bytes) {
    int32_t four;
    memcpy(&four, bytes, sizeof four);
    return _mm256_set1_epi32(four);
}

/* Adds a line's part of (c + 7.5).d, for each lane's front and back eight rows. */
SPECIALISED void add_line(Sharing sharing, const uint8_t *const *blocks, size_t offset,
                          const int8_t *const *codes, size_t line, __m256i *front, __m256i *back) {
    __m256i nibble = _mm256_set1_epi8(15);
    size_t streams = sharing == SHARED_PROBE ? TILE : 1, queries = sharing == SHARED_BLOCKS ? TILE : 1;
    UNROLLED
    for (size_t stream = 0; stream < streams; stream++) {
        const uint8_t *bytes = blocks[stream] + offset + line * LINE;
        __m256i front_bytes = load(bytes), back_bytes = load(bytes + LINE / 2);
        if (sharing != SHARED_BLOCKS) prefetch_ahead(bytes, PREFETCH_BYTES);
        UNROLLED
        for (int high = 0; high < 2; high++) {
            __m256i front_codes =
                _mm256_and_si256(high ? _mm256_srli_epi16(front_bytes, 4) : front_bytes, nibble);
            __m256i back_codes =
                _mm256_and_si256(high ? _mm256_srli_epi16(back_bytes, 4) : back_bytes, nibble);
            UNROLLED
            for (size_t q = 0; q < queries; q++) {
                size_t i = stream + q;
                __m256i query = repeat_four_bytes(codes[q] + line * LINE_CODES + 4 * high);
                front[i] = _mm256_add_epi16(front[i], _mm256_maddubs_epi16(front_codes, query));
                back[i] = _mm256_add_epi16(back[i], _mm256_maddubs_epi16(back_codes, query));
                KEEP_IN_REGISTERS(front[i], back[i]); /* Or GCC regroups the sums and runs out of them. */
            }
        }
    }
}

SPECIALISED unsigned filter_lanes(Sharing sharing, const Layout *layout, Lane *lanes, size_t block_count,
                                  size_t lines, bool offsets) {
    size_t count = sharing == ONE_LANE ? 1 : TILE, codes_offset = layout->codes_offset;
    Probe probes[TILE]; /* Copied, so that no store can be thought to change them. */
    const uint8_t *blocks[TILE];
    const int8_t *codes[TILE];
    unsigned seen[TILE] = {0}, any = 0;
    for (size_t i = 0; i < count; i++) {
        probes[i] = *lanes[sharing == SHARED_BLOCKS ? i : 0].probe;
        blocks[i] = lanes[sharing == SHARED_PROBE ? i : 0].blocks;
        codes[i] = probes[i].codes;
    }
    for (size_t number = 0, at = 0; number < block_count; number++, at += codes_offset + lines * LINE) {
        __m256i front_dots[TILE], back_dots[TILE], ones = _mm256_set1_epi16(1);
        for (size_t i = 0; i < count; i++) front_dots[i] = back_dots[i] = _mm256_setzero_si256();
        for (size_t first = 0; first < lines; first += RUN_LINES) {
            __m256i front[TILE], back[TILE];
            for (size_t i = 0; i < count; i++) front[i] = back[i] = _mm256_setzero_si256();
            for (size_t line = first; line < smaller(first + RUN_LINES, lines); line++)
                add_line(sharing, blocks, at + codes_offset, codes, line, front, back);
            for (size_t i = 0; i < count; i++) {
                front_dots[i] = _mm256_add_epi32(front_dots[i], _mm256_madd_epi16(front[i], ones));
                back_dots[i] = _mm256_add_epi32(back_dots[i], _mm256_madd_epi16(back[i], ones));
            }
        }
        Headers front_rows, back_rows;
        UNROLLED
        for (size_t i = 0; i < count; i++) {
            const uint8_t *block = blocks[i] + at;
            float *bounds = lanes[i].bounds + number * BLOCK_ROWS;
            if (sharing != SHARED_BLOCKS) prefetch_ahead(block, PREFETCH_BYTES);
            if (sharing != SHARED_BLOCKS && offsets) prefetch_ahead(block + LINE, PREFETCH_BYTES);
            if (sharing != SHARED_BLOCKS || i == 0) {
                front_rows = read_headers(block, offsets);
                back_rows = read_headers(block + LINE / 2, offsets);
            }
            unsigned bits = passing(&front_rows, front_dots[i], &probes[i], offsets, bounds) |
                            passing(&back_rows, back_dots[i], &probes[i], offsets, bounds + 8) << 8;
            seen[i] |= lanes[i].passed[number] = (uint16_t)bits;
        }
    }
    for (size_t i = 0; i < count; i++) any |= (unsigned)(seen[i] != 0) << i;
    return any;
}

/* With a single short run, as for multivectors, the loops unroll and no 32-bit sums take up registers. */
SPECIALISED unsigned filter_tile(Sharing sharing, const Layout *layout, Lane *lanes, size_t block_count) {
    return layout->lines == SHORT_LINES && !layout->offsets
               ? filter_lanes(sharing, layout, lanes, block_count, SHORT_LINES, false)
               : filter_lanes(sharing, layout, lanes, block_count, layout->lines, layout->offsets);
}

static TARGET_AVX2 unsigned filter(const Layout *layout, Lane *lanes, size_t lane_count, size_t block_count) {
    if (lane_count == TILE)
        return lanes[0].probe == lanes[1].probe ? filter_tile(SHARED_PROBE, layout, lanes, block_count)
                                                : filter_tile(SHARED_BLOCKS, layout, lanes, block_count);
    unsigned any = 0;
    for (size_t i = 0; i < lane_count; i++)
        any |= filter_lanes(ONE_LANE, layout, lanes + i, block_count, layout->lines, layout->offsets) << i;
    return any;
}

/* The bits of plain_score: the product of two float32 is exact in float64, so fusing it changes nothing. */
SPECIALISED __m256d add_term(__m256d totals, __m128 components, double weight, bool l2) {
    __m256d values = _mm256_cvtps_pd(components), weights = _mm256_set1_pd(weight);
    __m256d gaps = _mm256_sub_pd(values, weights);
    return l2 ? _mm256_sub_pd(totals, _mm256_mul_pd(gaps, gaps)) : _mm256_fmadd_pd(values, weights, totals);
}

SPECIALISED __m256d add_four_terms(__m256d totals, const float *const rows[4], size_t i,
                                   const double *weights, bool l2) {
    __m128 a = _mm_loadu_ps(rows[0] + i), b = _mm_loadu_ps(rows[1] + i);
    __m128 c = _mm_loadu_ps(rows[2] + i), d = _mm_loadu_ps(rows[3] + i);
    _MM_TRANSPOSE4_PS(a, b, c, d);
    totals = add_term(add_term(totals, a, weights[i], l2), b, weights[i + 1], l2);
    return add_term(add_term(totals, c, weights[i + 2], l2), d, weights[i + 3], l2);
}

/* Each lane sums one row, which keeps the order of addition. */
SPECIALISED void score_lanes(size_t dim, const float *const rows[SCORE_ROWS], const double *weights,
                             double scores[SCORE_ROWS], bool l2) {
    __m256d low = _mm256_setzero_pd(), high = low;
    size_t i = 0;
    for (; i + 4 <= dim; i += 4) {
        low = add_four_terms(low, rows, i, weights, l2);
        high = add_four_terms(high, rows + 4, i, weights, l2);
    }
    for (; i < dim; i++) {
        low = add_term(low, _mm_setr_ps(rows[0][i], rows[1][i], rows[2][i], rows[3][i]), weights[i], l2);
        high = add_term(high, _mm_setr_ps(rows[4][i], rows[5][i], rows[6][i], rows[7][i]), weights[i], l2);
    }
    _mm256_storeu_pd(scores, low);
    _mm256_storeu_pd(scores + 4, high);
}

TARGET_AVX2 void avx2_score(const Layout *layout, const float *const rows[SCORE_ROWS], const double *weights,
                            double scores[SCORE_ROWS]) {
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

TARGET_AVX2 int32_t avx2_least_hamming(const uint8_t *query, const uint8_t *codes, size_t count,
                                       size_t width) {
    enum { USUAL_WIDTH = 384 / 8 }; /* Known in advance, it keeps the query in registers. */
    return width == USUAL_WIDTH ? plain_least_hamming(query, codes, count, USUAL_WIDTH)
                                : plain_least_hamming(query, codes, count, width);
}

const Kernel avx2_kernel = {"avx2", filter, avx2_score, fine_dot, rotate, check, avx2_least_hamming};
#endif
