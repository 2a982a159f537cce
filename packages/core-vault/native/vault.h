/* Exact top-k search that reads about a tenth of the data.
 *
 * With z a row less the vault's centre, every metric's score rises with z.r + a b, where r and a
 * depend only on the query and the offset b only on the row. For an inner product, r is the query
 * less its part a along the centre, and b is z's part along it. For l2, r is the query less the
 * centre, a = 1 and b = -|z|^2 / 2.
 *
 * A sketch quantises a vector y = s (c + e), and the query's side likewise, u = t (d + f), so that
 *
 *     y.u / t  <=  s (c.d + |e| |d| + |y / s| |f|)        by Cauchy-Schwarz.
 *
 * A row gets up to three looks, each only if the bound of the one before reaches the k-th score:
 *   coarse  c has 4 bits. y and u are z and r in a basis of the principal subspace, and the product
 *           of the norms of their tails, outside it, is added to the bound.
 *   fine    c has 8 bits. y and u are z and r themselves.
 *   exact   The score.
 * The centre and the basis decide only how tight the bounds are, and never a result.
 *
 * Nothing here depends on Python. It needs a little-endian processor, and a compiler that neither
 * reorders nor fuses floating-point operations.
 */
#ifndef VAULT_H
#define VAULT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "compiler.h"

enum {
    MAX_DIM = 65536,   /* Keeps every integer sum within 32 bits. */
    BLOCK_ROWS = 16,   /* Rows whose coarse sketches are interleaved. */
    LINE = 64,         /* Bytes that hold four for each row of a block. */
    LINE_CODES = 8,    /* Codes of one row in a line: four low nibbles, then four high ones. */
    RUN_LINES = 16,    /* Lines whose products a filter may sum in 16 bits. */
    CHUNK_BLOCKS = 32, /* The most blocks in one call of a filter. */
    CHUNK_ROWS = CHUNK_BLOCKS * BLOCK_ROWS,
    WORD_ROWS = 64,
    CHUNK_WORDS = CHUNK_ROWS / WORD_ROWS,
    TILE = 4,       /* The most lanes in one call of a filter. */
    SCORE_ROWS = 8, /* Rows in one call of a scorer. */
    FINE_STEP = 16, /* Fine codes are padded with zeros to a multiple of this. */
};

static inline size_t smaller(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t rounded_up(size_t count, size_t step) { return (count + step - 1) / step * step; }

/* A block is: a line of row headers; given offsets, a line of those; then lines of c + 7.5. */
typedef struct {
    size_t dim, width, lines, codes_offset, block_bytes, fine_bytes;
    bool l2, offsets;
    uint32_t negated;    /* Bit i set: component i has a minus sign in the metric. */
    const float *centre; /* NULL for the origin. */
    const float *basis;  /* dim x width, with orthonormal columns. NULL for the identity. */
    double centre_norm;
    double reach;    /* No row's |y / s| is more, nor is its tail over s. */
    double rounding; /* The most by which a float32 change of basis errs, relative to the vector. */
} Layout;

/* A coarse header holds the top of s as a float32, then |e| and the tail over s, rounded up. */
#define HEADER_SCALE 0xFFFC0000u
#define HEADER_ERROR 0x0003FF00u
#define HEADER_TAIL 0x000000FFu
static inline double error_unit(const Layout *layout) { return 1.2 * layout->reach / HEADER_ERROR; }
static inline double tail_unit(const Layout *layout) { return 1.01 * layout->reach / HEADER_TAIL; }

/* A fine sketch is this, then c. */
typedef struct {
    float scale, error, norm, offset; /* s, |e|, |y / s| and b. */
} FineHeader;

/* A query, as a filter needs it. A row passes unless this, in float32, is less than `floor`:
 *
 *     s ((c + 7.5).d + base + (header & ERROR) error_weight + (header & TAIL) tail_weight)
 *       + b offset_weight
 *
 * The codes of a line fall into two halves: 0, 1, 4 and 5, and the rest. Over a run of lines, the
 * positive d of each half sum to at most INT16_MAX / 15, as do the negative ones in magnitude.
 */
typedef struct {
    int8_t *codes; /* d, within +-127. */
    float base, error_weight, tail_weight, offset_weight, floor;
    double step; /* t */
} Probe;

typedef struct {
    int16_t *codes;
    double error_weight, norm_weight, offset_weight, floor, step;
} FineProbe;

typedef struct {
    const float *vector;
    double *weights; /* The vector with the metric's signs. */
    double constant; /* For l2, |r|^2. Otherwise no less than the centre's score. */
    Probe *coarse;
    FineProbe fine;
} Query;

/* Consecutive blocks to filter for one query, and the outcome. */
typedef struct {
    const uint8_t *blocks;
    const Probe *probe;
    uint16_t passed[CHUNK_BLOCKS]; /* A bit for each row of each block. */
    float bounds[CHUNK_ROWS];
} Lane;

typedef struct {
    const char *name;
    /* The lanes share their blocks or their probe. Sets bit i of the result if any row of lane i passed. */
    unsigned (*filter)(const Layout *, Lane *lanes, size_t lane_count, size_t block_count);
    /* The exact scores: each is summed from +0, component by component, in float64. */
    void (*score)(const Layout *, const float *const rows[SCORE_ROWS], const double *weights,
                  double scores[SCORE_ROWS]);
    /* The loops of loops.h, compiled for this processor. */
    int32_t (*fine_dot)(const int8_t *row, const int16_t *query, size_t count);
    void (*rotate)(const Layout *, const float *vector, float *rotated);
    uint32_t (*check)(const void *row, const uint32_t *keys, size_t count);
    int32_t (*least_hamming)(const uint8_t *query, const uint8_t *codes, size_t count, size_t width);
} Kernel;

typedef struct {
    const float *rows; /* NULL if they are on disk. */
    const uint8_t *coarse, *fine;
} Segment;

typedef struct {
    Layout layout;
    const Kernel *kernel;
    const Segment *segments;
    size_t segment_rows; /* A power of two, and at least BLOCK_ROWS. */
    size_t count;
    size_t sketched; /* So many rows have sketches: whole blocks, and at most `count`. */
    int file;        /* Holds the rows that are on disk, from row 0. */
    const uint32_t *checks, *keys;
    const uint8_t *allowed; /* A bit for each row of each block, lowest first; NULL allows all. */
    const uint8_t *deleted; /* The same, for the first `deleted_blocks` blocks. */
    size_t deleted_blocks;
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

typedef struct {
    enum { FINISHED, NO_MEMORY, BAD_ROW } status;
    size_t bad_row;        /* It could not be read from disk, or failed its check. */
    uint64_t fine, scored; /* How many second and third looks it took. */
} Outcome;

/* sketch.c. `centred` and `rotated` hold z and y for the rows from `start` to `stop`. */
Layout make_layout(size_t dim, bool l2, uint32_t negated, const float *centre, const float *basis,
                   size_t width);
void sketch_rows(const Layout *, const float *centred, const float *rotated, size_t start, size_t stop,
                 uint8_t *coarse, uint8_t *fine);

/* probe.c. `scratch` has room for 3 dim doubles, and the query's codes come zeroed. */
void make_probes(const Layout *, const Kernel *, Query *, double *scratch);
void raise_floors(const Layout *, Query *, double score);

/* external.c. A caller's sketch of a row is this, then `width` codes. */
typedef struct {
    float scale, error;
} RowHeader;

typedef struct {
    const int16_t *codes;
    size_t width;
    double step, norm, slack;
} RowProbe;

/* The records are of `count` rows from `first`. Bounds them all, or else the leading `chosen` ones that are
 * among them, and returns how many. */
size_t bound_rows(const Kernel *, const RowProbe *, const uint8_t *records, size_t first, size_t count,
                  const size_t *chosen, size_t chosen_count, double *bounds);
void score_rows(const Kernel *, size_t dim, const float *rows, size_t count, const double *weights,
                double *scores);

/* disk.c. Returns whether all the bytes were there. */
bool read_at(int file, uint64_t offset, size_t size, void *buffer);

/* search.c. Query q gets found[q] matches, best first, from matches[q * top_k]. */
Outcome search(const Search *, Match *matches, size_t *found);

/* kernel*.c */
const Kernel *supported_kernel(size_t place); /* Fastest first; NULL after the last. */
extern const Kernel avx512_kernel, avx2_kernel, neon_kernel, portable_kernel;
/* The AVX-512 kernel uses these too: wider registers would not make them faster. */
void avx2_score(const Layout *, const float *const rows[SCORE_ROWS], const double *weights,
                double scores[SCORE_ROWS]);
int32_t avx2_least_hamming(const uint8_t *query, const uint8_t *codes, size_t count, size_t width);

#endif
