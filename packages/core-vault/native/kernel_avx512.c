/* x86-64 with AVX-512, as Ice Lake and Zen 4 have it. A register holds one line: four bytes of 16 rows. */
#include "loops.h"

#ifdef HAVE_AVX512
#include <immintrin.h>

/* Inlined with constant arguments, so that each caller gets its own unrolled loop. */
#define SPECIALISED ALWAYS_INLINE TARGET_AVX512

enum { PREFETCH_BYTES = 768, SHORT_LINES = 4 };

SPECIALISED __m512i load(const void *bytes) { return _mm512_loadu_si512(bytes); }

SPECIALISED __m512i field(__m512i headers, uint32_t mask) {
    return _mm512_and_si512(headers, _mm512_set1_epi32((int)mask));
}

SPECIALISED __m512i repeat_four_bytes(const void *bytes) {
    int32_t four;
    memcpy(&four, bytes, sizeof four);
    return _mm512_set1_epi32(four);
}

/* Adds to each row's sum the products of its four unsigned bytes and the query's four signed ones. */
SPECIALISED __m512i add_dots(__m512i sums, __m512i rows, __m512i query) {
#if defined(__GNUC__) && !defined(__clang__)
    /* Given the intrinsic, GCC copies every sum twice in each round of a loop, and runs out of registers. */
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(rows), "v"(query));
    return sums;
#else
    return _mm512_dpbusd_epi32(sums, rows, query);
#endif
}

/* A bit for each row of a block, given their (c + 7.5).d. */
SPECIALISED uint16_t passing(const uint8_t *block, __m512i dots, const Probe *probe, bool offsets,
                             float *bounds) {
    __m512i headers = load(block);
    __m512 errors = _mm512_cvtepi32_ps(field(headers, HEADER_ERROR));
    __m512 tails = _mm512_cvtepi32_ps(field(headers, HEADER_TAIL));
    __m512 upper = _mm512_add_ps(_mm512_cvtepi32_ps(dots), _mm512_set1_ps(probe->base));
    upper = _mm512_fmadd_ps(errors, _mm512_set1_ps(probe->error_weight), upper);
    upper = _mm512_fmadd_ps(tails, _mm512_set1_ps(probe->tail_weight), upper);
    upper = _mm512_mul_ps(upper, _mm512_castsi512_ps(field(headers, HEADER_SCALE)));
    if (offsets)
        upper = _mm512_fmadd_ps(_mm512_loadu_ps(block + LINE), _mm512_set1_ps(probe->offset_weight), upper);
    _mm512_storeu_ps(bounds, upper);
    return _mm512_cmp_ps_mask(upper, _mm512_set1_ps(probe->floor), _CMP_NLT_UQ);
}

/* (c + 7.5).d for each of some blocks and each of some lanes' queries. A multiply-add takes several cycles,
 * so there must be many sums under way at once. */
SPECIALISED void multiply(const uint8_t *const *codes, size_t blocks, const Lane *lanes, size_t queries,
                          size_t lines, __m512i dots[TILE][TILE]) {
    __m512i nibble = _mm512_set1_epi8(15);
    UNROLLED
    for (size_t b = 0; b < blocks; b++) {
        UNROLLED
        for (size_t q = 0; q < TILE; q++) dots[b][q] = _mm512_setzero_si512();
    }
    for (size_t line = 0; line < lines; line++) {
        UNROLLED
        for (size_t b = 0; b < blocks; b++) {
            __m512i bytes = load(codes[b] + line * LINE);
            __m512i low = _mm512_and_si512(bytes, nibble);
            if (queries == 1) {
                /* The high nibbles stay where they are, and have a sum of their own, 16 times too large. */
                const int8_t *query = lanes->probe->codes + line * LINE_CODES;
                prefetch((const void *)((uintptr_t)codes[b] + line * LINE + PREFETCH_BYTES));
                dots[b][0] = add_dots(dots[b][0], low, repeat_four_bytes(query));
                dots[b][1] = add_dots(dots[b][1], _mm512_xor_si512(bytes, low), repeat_four_bytes(query + 4));
                continue;
            }
            __m512i high = _mm512_and_si512(_mm512_srli_epi16(bytes, 4), nibble);
            UNROLLED
            for (size_t q = 0; q < queries; q++) {
                const int8_t *query = lanes[q].probe->codes + line * LINE_CODES;
                dots[b][q] = add_dots(dots[b][q], low, repeat_four_bytes(query));
                dots[b][q] = add_dots(dots[b][q], high, repeat_four_bytes(query + 4));
            }
        }
    }
    UNROLLED
    for (size_t b = 0; queries == 1 && b < blocks; b++)
        dots[b][0] = _mm512_add_epi32(dots[b][0], _mm512_srai_epi32(dots[b][1], 4));
}

/* One query, and a block from each of `count` lanes at a time. */
SPECIALISED unsigned filter_streams(const Layout *layout, Lane *lanes, size_t count, size_t block_count) {
    unsigned any = 0;
    for (size_t number = 0, at = 0; number < block_count; number++, at += layout->block_bytes) {
        const uint8_t *codes[TILE];
        __m512i dots[TILE][TILE];
        UNROLLED
        for (size_t i = 0; i < count; i++) {
            codes[i] = lanes[i].blocks + at + layout->codes_offset;
            prefetch((const void *)((uintptr_t)lanes[i].blocks + at + PREFETCH_BYTES));
            prefetch((const void *)((uintptr_t)lanes[i].blocks + at + LINE + PREFETCH_BYTES));
        }
        multiply(codes, count, lanes, 1, layout->lines, dots);
        UNROLLED
        for (size_t i = 0; i < count; i++) {
            lanes[i].passed[number] = passing(lanes[i].blocks + at, dots[i][0], lanes->probe, layout->offsets,
                                              lanes[i].bounds + number * BLOCK_ROWS);
            any |= (unsigned)(lanes[i].passed[number] != 0) << i;
        }
    }
    return any;
}

/* A tile of queries, and `count` consecutive blocks from `first`. */
SPECIALISED void filter_blocks(const Layout *layout, Lane *lanes, size_t first, size_t count) {
    const uint8_t *blocks = lanes->blocks + first * layout->block_bytes, *codes[TILE];
    __m512i dots[TILE][TILE];
    UNROLLED
    for (size_t b = 0; b < count; b++) codes[b] = blocks + b * layout->block_bytes + layout->codes_offset;
    multiply(codes, count, lanes, TILE, layout->lines, dots);
    UNROLLED
    for (size_t b = 0; b < count; b++) {
        UNROLLED
        for (size_t q = 0; q < TILE; q++)
            lanes[q].passed[first + b] = passing(blocks + b * layout->block_bytes, dots[b][q], lanes[q].probe,
                                                 layout->offsets, lanes[q].bounds + (first + b) * BLOCK_ROWS);
    }
}

static TARGET_AVX512 unsigned filter(const Layout *layout, Lane *lanes, size_t lane_count, size_t block_count) {
    unsigned any = 0;
    if (lane_count < TILE) {
        for (size_t i = 0; i < lane_count; i++) any |= filter_streams(layout, lanes + i, 1, block_count) << i;
        return any;
    }
    if (lanes[0].probe == lanes[1].probe) return filter_streams(layout, lanes, TILE, block_count);
    size_t first = 0;
    for (; first + TILE <= block_count; first += TILE) filter_blocks(layout, lanes, first, TILE);
    for (; first < block_count; first++) filter_blocks(layout, lanes, first, 1);
    for (size_t i = 0; i < TILE; i++) {
        __m512i passed = _mm512_maskz_loadu_epi16((__mmask32)(((uint64_t)1 << block_count) - 1), lanes[i].passed);
        any |= (unsigned)(_mm512_test_epi32_mask(passed, passed) != 0) << i;
    }
    return any;
}

SPECIALISED __m512i add_products(__m512i totals, const int8_t *row, const int16_t *query, __mmask32 wanted) {
    __m512i codes = _mm512_cvtepi8_epi16(_mm256_maskz_loadu_epi8(wanted, row));
    return _mm512_add_epi32(totals, _mm512_madd_epi16(codes, _mm512_maskz_loadu_epi16(wanted, query)));
}

static TARGET_AVX512 int32_t fine_dot(const int8_t *row, const int16_t *query, size_t count) {
    __m512i totals = _mm512_setzero_si512();
    size_t i = 0;
    UNROLLED
    for (; i + 2 * FINE_STEP <= count; i += 2 * FINE_STEP) totals = add_products(totals, row + i, query + i, UINT32_MAX);
    if (i < count) totals = add_products(totals, row + i, query + i, UINT16_MAX);
    return _mm512_reduce_add_epi32(totals);
}

static TARGET_AVX512 void rotate(const Layout *layout, const float *vector, float *rotated) {
    plain_rotate(layout, vector, rotated);
}

static TARGET_AVX512 uint32_t check(const void *row, const uint32_t *keys, size_t count) {
    return plain_check(row, keys, count);
}

const Kernel avx512_kernel = {"avx512", filter, avx2_score, fine_dot, rotate, check, avx2_least_hamming};
#endif
