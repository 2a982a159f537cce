/* Loops in plain C that each kernel compiles, and the compiler vectorises, for its own processor. */
#ifndef LOOPS_H
#define LOOPS_H

#include <string.h>

#include "vault.h"

ALWAYS_INLINE int32_t plain_fine_dot(const int8_t *row, const int16_t *query, size_t count) {
    int32_t total = 0;
    for (size_t i = 0; i < count; i++) total += (int16_t)row[i] * query[i];
    return total;
}

ALWAYS_INLINE void plain_rotate(const Layout *layout, const float *vector, float *restrict rotated) {
    size_t width = layout->width, i = 0;
    const float *axes = layout->basis;
    memset(rotated, 0, width * sizeof *rotated);
    for (; i + 4 <= layout->dim; i += 4, axes += 4 * width)
        for (size_t j = 0; j < width; j++)
            rotated[j] += (vector[i] * axes[j] + vector[i + 1] * axes[width + j]) +
                          (vector[i + 2] * axes[2 * width + j] + vector[i + 3] * axes[3 * width + j]);
    for (; i < layout->dim; i++, axes += width)
        for (size_t j = 0; j < width; j++) rotated[j] += vector[i] * axes[j];
}

/* As _checks.py defines it. */
ALWAYS_INLINE uint32_t plain_check(const void *row, const uint32_t *keys, size_t count) {
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t word;
        memcpy(&word, (const char *)row + i * sizeof word, sizeof word);
        total += (uint64_t)word * keys[i];
    }
    return (uint32_t)(total % 0xFFFFFFFBu) + 1;
}

/* The fewest bits in which any of the codes differs from the query. Each has `width` bytes. */
ALWAYS_INLINE int32_t plain_least_hamming(const uint8_t *query, const uint8_t *codes, size_t count,
                                          size_t width) {
    size_t fewest = 8 * width;
    for (; count; count--, codes += width) {
        size_t differing = 0, at = 0;
        UNROLLED
        for (uint64_t a, b; at + sizeof a <= width; at += sizeof a) {
            memcpy(&a, query + at, sizeof a);
            memcpy(&b, codes + at, sizeof b);
            differing += count_bits(a ^ b);
        }
        for (; at < width; at++) differing += count_bits(query[at] ^ codes[at]);
        fewest = smaller(differing, fewest);
    }
    return (int32_t)fewest;
}

ALWAYS_INLINE void plain_score(const Layout *layout, const float *const rows[SCORE_ROWS],
                               const double *weights, double scores[SCORE_ROWS]) {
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

/* A kernel's filter, for one that takes one block and one query at a time. */
ALWAYS_INLINE unsigned filter_each_block(uint16_t (*filter_block)(const Layout *, const uint8_t *,
                                                                  const Probe *, float *bounds),
                                         const Layout *layout, Lane *lanes, size_t lane_count,
                                         size_t block_count) {
    unsigned any = 0;
    for (size_t block = 0; block < block_count; block++)
        for (size_t i = 0; i < lane_count; i++) {
            Lane *lane = &lanes[i];
            lane->passed[block] = filter_block(layout, lane->blocks + block * layout->block_bytes,
                                               lane->probe, lane->bounds + block * BLOCK_ROWS);
            any |= (unsigned)(lane->passed[block] != 0) << i;
        }
    return any;
}

#endif
