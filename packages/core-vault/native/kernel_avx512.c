/* x86-64 with AVX-512, including VNNI. A register holds one line: four bytes of 16 rows. */
#include "loops.h"

#ifdef HAVE_AVX512
#include <immintrin.h>

/* Inlined with constant arguments, so that each caller gets its own unrolled loop. */
#define SPECIALISED ALWAYS_INLINE TARGET_AVX512

enum { PREFETCH_BYTES = 2048 };

SPECIALISED __m512i load(const void *bytes) { return _mm512_loadu_si512(bytes); }

SPECIALISED void prefetch_ahead(const void *place) {
    prefetch((const void *)((uintptr_t)place + PREFETCH_BYTES));
}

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

/* One query, and a block from each of `count` lanes at a time. This waits for memory. */
SPECIALISED unsigned filter_streams(const Layout *layout, Lane *lanes, size_t count, size_t block_count) {
    const Probe probe = *lanes->probe;
    __m512i nibble = _mm512_set1_epi8(15);
    unsigned any = 0;
    for (size_t number = 0, start = 0; number < block_count; number++, start += layout->block_bytes) {
        /* The high nibbles are not shifted down, so their sums are 16 times too large. */
        __m512i lows[TILE] = {0}, highs[TILE] = {0};
        for (size_t line = 0, at = start + layout->codes_offset; line < layout->lines; line++, at += LINE) {
            __m512i for_low = repeat_four_bytes(probe.codes + line * LINE_CODES);
            __m512i for_high = repeat_four_bytes(probe.codes + line * LINE_CODES + 4);
            UNROLLED
            for (size_t i = 0; i < count; i++) {
                __m512i bytes = load(lanes[i].blocks + at);
                prefetch_ahead(lanes[i].blocks + at);
                lows[i] = add_dots(lows[i], _mm512_and_si512(nibble, bytes), for_low);
                highs[i] = add_dots(highs[i], _mm512_andnot_si512(nibble, bytes), for_high);
            }
        }
        UNROLLED
        for (size_t i = 0; i < count; i++) {
            const uint8_t *block = lanes[i].blocks + start;
            prefetch_ahead(block);
            if (layout->offsets) prefetch_ahead(block + LINE);
            __m512i dots = _mm512_add_epi32(lows[i], _mm512_srai_epi32(highs[i], 4));
            lanes[i].passed[number] =
                passing(block, dots, &probe, layout->offsets, lanes[i].bounds + number * BLOCK_ROWS);
            any |= (unsigned)(lanes[i].passed[number] != 0) << i;
        }
    }
    return any;
}

/* A tile of queries, and `count` consecutive blocks from `first`. This waits for the multipliers, which
 * need many independent sums to stay busy. */
SPECIALISED void filter_blocks(const Layout *layout, Lane *lanes, size_t first, size_t count) {
    size_t stride = layout->block_bytes;
    const uint8_t *blocks = lanes->blocks + first * stride, *codes = blocks + layout->codes_offset;
    __m512i dots[TILE][TILE] = {0}, nibble = _mm512_set1_epi8(15);
    for (size_t line = 0; line < layout->lines; line++, codes += LINE) {
        UNROLLED
        for (int high = 0; high < 2; high++) {
            __m512i queries[TILE];
            UNROLLED
            for (size_t q = 0; q < TILE; q++)
                queries[q] = repeat_four_bytes(lanes[q].probe->codes + line * LINE_CODES + 4 * high);
            UNROLLED
            for (size_t b = 0; b < count; b++) {
                __m512i bytes = load(codes + b * stride);
                __m512i rows = _mm512_and_si512(high ? _mm512_srli_epi16(bytes, 4) : bytes, nibble);
                UNROLLED
                for (size_t q = 0; q < TILE; q++) dots[b][q] = add_dots(dots[b][q], rows, queries[q]);
            }
        }
    }
    UNROLLED
    for (size_t q = 0; q < TILE; q++) {
        const Probe probe = *lanes[q].probe;
        UNROLLED
        for (size_t b = 0; b < count; b++)
            lanes[q].passed[first + b] = passing(blocks + b * stride, dots[b][q], &probe, layout->offsets,
                                                 lanes[q].bounds + (first + b) * BLOCK_ROWS);
    }
}

static TARGET_AVX512 unsigned filter(const Layout *layout, Lane *lanes, size_t lane_count,
                                     size_t block_count) {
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
        __m512i passed =
            _mm512_maskz_loadu_epi16((__mmask32)(((uint64_t)1 << block_count) - 1), lanes[i].passed);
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
    for (; i + 2 * FINE_STEP <= count; i += 2 * FINE_STEP)
        totals = add_products(totals, row + i, query + i, UINT32_MAX);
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
