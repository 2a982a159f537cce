/* The scan that all kernels share: filter a chunk of rows for every query while it is in the cache,
 * score the rows that pass, and keep the best in a heap. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "vault.h"

enum {
    CHUNK_BYTES = 16384, /* Half of a level-1 cache. */
    SAMPLE_STRIDE = 64,  /* One chunk in so many is visited first. */
    LONGEST_BYPASS = 64, /* Chunks between trials of a filter that has stopped paying. */
    SPARSE = 128,        /* With fewer than one row in so many allowed, scoring beats filtering. */
};

typedef struct {
    const float *query;
    const double *weights;
    double own_score; /* What a row equal to the query scores. */
    Match *heap;      /* The worst match is at the root. */
    size_t size;
} Leaders;

typedef struct {
    const Search *search;
    Probe *probes;
    Leaders *leaders;
    size_t chunk_rows, bypass, next_bypass;
    int64_t scored;
} Scan;

typedef struct {
    const float *rows;
    const uint8_t *blocks;
    size_t first, block_count, allowed_count;
    Passed allowed;
} Chunk;

const Kernel *supported_kernel(size_t place) {
    static const Kernel *const built[] = {
#ifdef HAVE_AVX2
        &avx2_kernel,
#endif
#ifdef HAVE_NEON
        &neon_kernel,
#endif
        &portable_kernel,
    };
    for (size_t i = 0; i < sizeof built / sizeof *built; i++)
        if (built[i]->supported() && place-- == 0) return built[i];
    return NULL;
}

static bool worse(const Match *a, const Match *b) {
    return a->rank < b->rank || (a->rank == b->rank && a->index > b->index);
}

static void replace_root(Match *heap, size_t size, Match match) {
    size_t place = 0;
    for (size_t child = 1; child < size; place = child, child = 2 * child + 1) {
        child += child + 1 < size && worse(&heap[child + 1], &heap[child]);
        if (!worse(&heap[child], &match)) break;
        heap[place] = heap[child];
    }
    heap[place] = match;
}

static void offer(const Search *search, Leaders *best, const float *row, size_t index, double score) {
    bool exact = score == best->own_score && !memcmp(row, best->query, search->layout.dim * sizeof *row);
    Match match = {exact && search->promote_exact ? INFINITY : score, score, index, exact};
    if (best->size < search->top_k) {
        size_t place = best->size++;
        for (; place && worse(&match, &best->heap[(place - 1) / 2]); place = (place - 1) / 2)
            best->heap[place] = best->heap[(place - 1) / 2];
        best->heap[place] = match;
    } else if (worse(best->heap, &match)) {
        replace_root(best->heap, best->size, match);
    }
}

static void sort_best_first(Leaders *best) {
    for (size_t size = best->size; size > 1; size--) {
        Match worst = best->heap[0];
        replace_root(best->heap, size - 1, best->heap[size - 1]);
        best->heap[size - 1] = worst;
    }
}

/* Scattered rows are fetched together, so that their waits for memory overlap. */
static void prefetch_rows(const Layout *layout, const Chunk *chunk, const size_t *places, size_t count) {
    for (size_t i = 0; i < count; i++)
        for (size_t at = 0; at < layout->dim; at += LINE / sizeof(float))
            __builtin_prefetch(chunk->rows + places[i] * layout->dim + at);
}

/* Offers query q the allowed rows among those that passed. Returns how many there were. */
static size_t score_rows(Scan *scan, const Chunk *chunk, size_t q, const uint16_t *passed) {
    const Search *search = scan->search;
    Leaders *best = &scan->leaders[q];
    size_t places[CHUNK_BLOCKS * BLOCK_ROWS], count = 0;
    for (size_t block = 0; block < chunk->block_count; block++)
        for (unsigned bits = passed[block] & chunk->allowed[block]; bits; bits &= bits - 1)
            places[count++] = block * BLOCK_ROWS + (size_t)__builtin_ctz(bits);
    if (2 * count < chunk->block_count * BLOCK_ROWS) prefetch_rows(&search->layout, chunk, places, count);

    for (size_t at = 0; at < count; at += SCORE_ROWS) {
        const float *rows[SCORE_ROWS];
        double scores[SCORE_ROWS];
        for (size_t i = 0; i < SCORE_ROWS; i++)
            rows[i] = chunk->rows + places[smaller(at + i, count - 1)] * search->layout.dim;
        search->kernel->score(&search->layout, rows, best->weights, scores);
        Match bar = best->size == search->top_k ? *best->heap : (Match){.rank = -INFINITY};
        for (size_t i = 0; i < smaller(SCORE_ROWS, count - at); i++) {
            Match at_best = {.rank = scores[i], .index = chunk->first + places[at + i]};
            if (search->promote_exact && scores[i] == best->own_score) at_best.rank = INFINITY;
            if (worse(&bar, &at_best)) offer(search, best, rows[i], at_best.index, scores[i]);
        }
    }
    if (best->size == search->top_k) raise_floor(&search->layout, &scan->probes[q], best->heap->rank);
    scan->scored += (int64_t)count;
    return count;
}

static Chunk find_chunk(const Search *search, size_t first, size_t most_rows) {
    const Segment *segment = &search->segments[first / search->segment_rows];
    size_t offset = first & (search->segment_rows - 1), count = smaller(most_rows, search->count - first);
    Chunk chunk = {
        .rows = segment->rows + offset * search->layout.dim,
        .blocks = segment->sketch + offset / BLOCK_ROWS * search->layout.block_bytes,
        .first = first,
        .block_count = (count + BLOCK_ROWS - 1) / BLOCK_ROWS,
        .allowed_count = search->allowed ? 0 : count,
    };
    for (size_t block = 0; block < chunk.block_count; block++) {
        size_t present = smaller(BLOCK_ROWS, count - block * BLOCK_ROWS);
        unsigned bits = (1u << present) - 1;
        if (search->allowed) {
            const uint8_t *bytes = search->allowed + (first + block * BLOCK_ROWS) / 8;
            bits &= bytes[0] | (present > 8 ? (unsigned)bytes[1] << 8 : 0);
            if (bits) chunk.allowed_count += (size_t)__builtin_popcount(bits);
        }
        chunk.allowed[block] = (uint16_t)bits;
    }
    return chunk;
}

static void scan_chunk(Scan *scan, size_t number) {
    const Search *search = scan->search;
    Chunk chunk = find_chunk(search, number * scan->chunk_rows, scan->chunk_rows);
    if (!chunk.allowed_count) return;

    bool filling = scan->leaders->size < search->top_k;
    bool sparse = chunk.allowed_count * search->query_count * SPARSE < scan->chunk_rows;
    if (filling || sparse || scan->bypass) {
        scan->bypass -= scan->bypass > 0;
        for (size_t q = 0; q < search->query_count; q++) score_rows(scan, &chunk, q, chunk.allowed);
        return;
    }
    size_t scored = 0;
    for (size_t q = 0; q < search->query_count; q += TILE) {
        Passed passed[TILE];
        unsigned any =
            search->kernel->filter(&search->layout, chunk.blocks, chunk.block_count, scan->probes + q,
                                   smaller(TILE, search->query_count - q), passed);
        for (; any; any &= any - 1) {
            size_t i = (size_t)__builtin_ctz(any);
            scored += score_rows(scan, &chunk, q + i, passed[i]);
        }
    }
    /* Where rows are too alike for the filter, leave it out for ever longer stretches, so that the
     * worst case costs one plain scan. */
    bool paid = 4 * scored < 3 * chunk.allowed_count * search->query_count;
    scan->bypass = paid ? 0 : scan->next_bypass;
    scan->next_bypass = paid ? 0 : smaller(2 * scan->next_bypass + 1, LONGEST_BYPASS);
}

static void scan_part(Scan *scan) {
    const Search *search = scan->search;
    size_t blocks = CHUNK_BLOCKS;
    while (blocks > 1 && blocks * search->layout.block_bytes > CHUNK_BYTES) blocks /= 2;
    scan->chunk_rows = smaller(blocks * BLOCK_ROWS, search->segment_rows);
    size_t chunks = (search->count + scan->chunk_rows - 1) / scan->chunk_rows;
    size_t start = chunks * search->part / search->parts, stop = chunks * (search->part + 1) / search->parts;

    /* A sample from the newest rows back sets a high floor early, even if scores rise with the index. */
    for (size_t back = 0; back < stop - start; back += SAMPLE_STRIDE) scan_chunk(scan, stop - 1 - back);
    for (size_t number = start; number < stop; number++)
        if ((stop - 1 - number) % SAMPLE_STRIDE) scan_chunk(scan, number);
}

int64_t search(const Search *search, Match *matches, size_t *found) {
    const Layout *layout = &search->layout;
    size_t count = search->query_count, padded = layout->groups * GROUP_DIMS;
    Scan scan = {
        .search = search, .probes = calloc(count, sizeof(Probe)), .leaders = calloc(count, sizeof(Leaders))};
    double *weights = calloc(count * layout->dim, sizeof *weights);
    int8_t *codes = calloc(count, padded);
    uint16_t *unbias = calloc(count * layout->runs, 2 * sizeof *unbias);

    if (scan.probes && scan.leaders && weights && codes && unbias) {
        for (size_t q = 0; q < count; q++) {
            const float *query = search->queries + q * layout->dim, *itself[SCORE_ROWS];
            double *own_weights = weights + q * layout->dim, own_scores[SCORE_ROWS];
            make_probe(layout, query, own_weights, codes + q * padded, unbias + q * 2 * layout->runs,
                       &scan.probes[q]);
            for (size_t i = 0; i < SCORE_ROWS; i++) itself[i] = query;
            search->kernel->score(layout, itself, own_weights, own_scores);
            scan.leaders[q] = (Leaders){query, own_weights, own_scores[0], matches + q * search->top_k, 0};
        }
        scan_part(&scan);
        for (size_t q = 0; q < count; q++) {
            sort_best_first(&scan.leaders[q]);
            found[q] = scan.leaders[q].size;
        }
    } else {
        scan.scored = -1;
    }
    free(unbias);
    free(codes);
    free(weights);
    free(scan.leaders);
    free(scan.probes);
    return scan.scored;
}
