/* Exact top-k search that reads about a quarter of the data.
 *
 * Each float32 row x has a sketch: 8-bit codes c and a scale s, with x = s (c + e). A query w is
 * quantised likewise, w = t (d + f). By Cauchy-Schwarz,
 *
 *     x.w / t  <=  s (c.d + |e| |w / t| + |c| |f|).
 *
 * A kernel's filter computes the right side, and only rows on which it reaches the current k-th
 * score get their exact score. For l2, -|x - w|^2 = 2 (x.w - |x|^2 / 2) - |w|^2.
 *
 * Nothing here depends on Python. Compile without -ffast-math and with -ffp-contract=off.
 */
#ifndef VAULT_H
#define VAULT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_DIM = 65536,   /* Keeps every integer sum within 32 bits. */
    BLOCK_ROWS = 16,   /* Rows whose sketches are interleaved. */
    GROUP_DIMS = 4,    /* Codes of one row that lie side by side. */
    RUN_GROUPS = 8,    /* Groups whose products a filter may sum in 16 bits. */
    LINE = 64,         /* Bytes that hold four for each row of a block. */
    CHUNK_BLOCKS = 16, /* The most blocks in one call of a filter. */
    TILE = 4,          /* The most queries in one call of a filter. */
    SCORE_ROWS = 8,    /* Rows in one call of a scorer. */
    CODE_BIAS = 128,
};

static inline size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

/* A block is: a line of row headers; for l2, a line of |x|^2 / 2; then a line for each group of
 * dimensions, holding c + CODE_BIAS. */
typedef struct {
    size_t dim, groups, runs, codes_offset, block_bytes;
    bool l2;
    uint32_t negated; /* Bit i set: component i has a minus sign in the metric. */
} Layout;

/* A row header holds s as the top half of a float32, then |e| and |c| rounded up to a byte each. */
#define HEADER_SCALE 0xFFFF0000u
#define HEADER_ERROR 0x0000FF00u
#define HEADER_NORM 0x000000FFu

/* A query, as a filter needs it. A row passes unless this, in float32, is less than `floor`:
 *
 *     s (c.d + (header & ERROR) error_weight + (header & NORM) norm_weight)
 *       - half_square inverse_step
 *
 * A row also passes if it has the header that the query would have, since it may equal the query.
 *
 * Each of d is within +-64, so that two biased products do not saturate 16 bits. Over a run of
 * groups, the first two of each group sum in magnitude to at most 258, as do the last two, so that
 * those two halves of c.d fit 16 bits as well. */
typedef struct {
    const int8_t *codes;    /* d */
    const uint16_t *unbias; /* For each half of each run: minus CODE_BIAS times its sum of d, modulo 2^16. */
    float error_weight, norm_weight, inverse_step, floor;
    uint32_t header;
    double step, square; /* t and |w|^2. */
} Probe;

typedef uint16_t Passed[CHUNK_BLOCKS]; /* A bit for each row of each block. */

typedef struct {
    const char *name;
    bool (*supported)(void);
    /* Fills passed[q] for each probe, and sets bit q of the result if any row passed. */
    unsigned (*filter)(const Layout *, const uint8_t *blocks, size_t block_count, const Probe *probes,
                       size_t probe_count, Passed *passed);
    /* The exact scores: each is summed from +0, component by component, in float64. */
    void (*score)(const Layout *, const float *const rows[SCORE_ROWS], const double *weights,
                  double scores[SCORE_ROWS]);
} Kernel;

/* A kernel's filter, for one that takes one block and one query at a time. */
static inline unsigned filter_each_block(uint16_t (*filter_block)(const Layout *, const uint8_t *,
                                                                  const Probe *),
                                         const Layout *layout, const uint8_t *blocks, size_t block_count,
                                         const Probe *probes, size_t probe_count, Passed *passed) {
    unsigned any = 0;
    for (size_t q = 0; q < probe_count; q++)
        for (size_t block = 0; block < block_count; block++) {
            passed[q][block] = filter_block(layout, blocks + block * layout->block_bytes, &probes[q]);
            any |= (unsigned)(passed[q][block] != 0) << q;
        }
    return any;
}

typedef struct {
    const float *rows;
    const uint8_t *sketch;
} Segment;

typedef struct {
    Layout layout;
    const Kernel *kernel;
    const Segment *segments;
    size_t segment_rows; /* A power of two, and at least BLOCK_ROWS. */
    size_t count;
    const uint8_t *allowed; /* A bit for each row, lowest first; NULL allows all. */
    const float *queries;
    size_t query_count, top_k;
    bool promote_exact;
    size_t part, parts; /* Threads each take one part of the rows. */
} Search;

typedef struct {
    double rank; /* The score, or infinity for a promoted row. */
    double score;
    size_t index;
    bool exact;
} Match;

/* sketch.c */
Layout make_layout(size_t dim, bool l2, uint32_t negated);
void sketch_rows(const Layout *, const float *rows, uint8_t *sketch, size_t start, size_t stop);
void make_probe(const Layout *, const float *query, double *weights, int8_t *codes, uint16_t *unbias,
                Probe *);
void raise_floor(const Layout *, Probe *, double score);

/* search.c. Query q gets found[q] matches, best first, from matches[q * top_k]. Returns how many
 * exact scores it took, or -1 if memory ran out. */
int64_t search(const Search *, Match *matches, size_t *found);
const Kernel *supported_kernel(size_t place); /* Fastest first; NULL after the last. */

/* kernel_*.c */
#if defined(__x86_64__) && defined(__GNUC__)
#define HAVE_AVX2
extern const Kernel avx2_kernel;
#endif
#if defined(__aarch64__) && defined(__AARCH64EL__)
#define HAVE_NEON
extern const Kernel neon_kernel;
#endif
extern const Kernel portable_kernel;
void portable_score(const Layout *, const float *const rows[SCORE_ROWS], const double *weights,
                    double scores[SCORE_ROWS]);

#endif
