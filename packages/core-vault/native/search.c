/* The walk that all kernels share: filter a chunk of coarse sketches for every query while it is in the
 * cache. The rows that pass wait, and the likeliest of them get a closer look first, so that the floor
 * has risen by the time the rest have their turn. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "scan.h"

enum {
    CHUNK_BYTES = 65536,    /* Well within a level-2 cache. */
    SAMPLE_STRIDE = 32,     /* One chunk in so many is visited first. */
    SETTLING_CHUNKS = 4,    /* Before so many, the floor is too low to judge the sketches by. */
    LONGEST_BYPASS = 64,    /* Chunks between trials of a sketch that has stopped paying. */
    SPARSE = 128,           /* With fewer than one row in so many allowed, a closer look beats filtering. */
    FIRST_REVIEW = 128,     /* Candidates. */
    MOST_WAITING = 1 << 15, /* For one query. */
    ALL_WAITING = 1 << 20,  /* For all of them. */
};

typedef struct {
    size_t first, count, block_count, allowed_count;
    uint16_t allowed[CHUNK_BLOCKS];
} Chunk;

/* Where rows are too alike for a sketch, it is left out for ever longer stretches, so that the worst
 * case costs one plain scan. */
typedef struct {
    size_t left, next;
} Bypass;

typedef struct {
    Scan scan;
    Probe *probes;
    size_t chunk_rows, capacity, filtered_chunks;
    Bypass coarse, fine;
} Walk;

static bool bypassed(Bypass *bypass) { return bypass->left && bypass->left--; }

static bool too_many(uint64_t passed, uint64_t of) { return 4 * passed >= 3 * of; }

static void judge(Bypass *bypass, bool failed) {
    bypass->left = failed ? bypass->next : 0;
    bypass->next = failed ? smaller(2 * bypass->next + 1, LONGEST_BYPASS) : 0;
}

static size_t count_bits(unsigned bits) {
    bits -= bits >> 1 & 0x5555;
    bits = (bits & 0x3333) + (bits >> 2 & 0x3333);
    return ((bits + (bits >> 4)) & 0x0F0F) * 0x0101 >> 8 & 31;
}

static unsigned block_bits(const uint8_t *bits, size_t block) {
    return bits[2 * block] | (unsigned)bits[2 * block + 1] << 8;
}

static void find_chunk(const Search *search, size_t first, size_t count, Chunk *chunk) {
    size_t blocks = rounded_up(count, BLOCK_ROWS) / BLOCK_ROWS, first_block = first / BLOCK_ROWS;
    *chunk = (Chunk){.first = first, .count = count, .block_count = blocks, .allowed_count = count};
    memset(chunk->allowed, 0xFF, sizeof chunk->allowed);
    chunk->allowed[blocks - 1] >>= blocks * BLOCK_ROWS - count;
    if (!search->allowed && first_block >= search->deleted_blocks) return;
    chunk->allowed_count = 0;
    for (size_t block = 0; block < blocks; block++) {
        unsigned bits = chunk->allowed[block];
        if (search->allowed) bits &= block_bits(search->allowed, first_block + block);
        if (first_block + block < search->deleted_blocks)
            bits &= ~block_bits(search->deleted, first_block + block);
        chunk->allowed[block] = (uint16_t)bits;
        chunk->allowed_count += count_bits(bits);
    }
}

static size_t list_rows(const Chunk *chunk, const uint16_t *chosen, Index *indices) {
    size_t count = 0;
    for (size_t block = 0; block < chunk->block_count; block++) {
        Index first = (Index)(chunk->first + block * BLOCK_ROWS);
        unsigned bits = chosen[block] & chunk->allowed[block];
        if (bits == 0xFFFF) {
            for (Index row = 0; row < BLOCK_ROWS; row++) indices[count + row] = first + row;
            count += BLOCK_ROWS;
        } else {
            for (; bits; bits &= bits - 1) indices[count++] = first + lowest_bit(bits);
        }
    }
    return count;
}

static void look_closer(Scan *scan, Leaders *best, Index *indices, size_t count) {
    look_exactly(scan, best, indices, look_finely(scan, best, indices, count));
}

/* Looks at about the best of the newcomers, and drops all candidates that are then below the floor. */
static void review(Scan *scan, Leaders *best) {
    Candidate *waiting = best->waiting;
    Index chosen[CHUNK_ROWS];
    size_t end = best->waiting_count, kept = 0;
    size_t groups = smaller(smaller(scan->search->top_k * 3 / 2 + 1, CHUNK_ROWS), end - best->reviewed);
    for (size_t group = 0; group < groups; group++) {
        size_t likeliest = best->reviewed + group;
        float highest = waiting[likeliest].bound;
        for (size_t i = likeliest + groups; i < end; i += groups)
            if (waiting[i].bound > highest) highest = waiting[likeliest = i].bound;
        chosen[group] = waiting[likeliest].index;
        waiting[likeliest].bound = -INFINITY; /* No true bound is. */
    }
    look_closer(scan, best, chosen, groups);
    float floor = best->query.coarse->floor;
    for (size_t i = 0; i < end; i++) {
        Candidate candidate = waiting[kept] = waiting[i];
        kept += !(candidate.bound < floor) & (candidate.bound != -INFINITY);
    }
    best->waiting_count = best->reviewed = kept;
}

static void drain(Scan *scan, Leaders *best) {
    for (size_t at = 0; at < best->waiting_count;) {
        Index indices[CHUNK_ROWS];
        size_t count = 0;
        for (; at < best->waiting_count && count < CHUNK_ROWS; at++) {
            indices[count] = best->waiting[at].index;
            count += !(best->waiting[at].bound < best->query.coarse->floor);
        }
        look_closer(scan, best, indices, count);
    }
    best->waiting_count = best->reviewed = 0;
}

static void add_candidates(Walk *walk, Leaders *best, const Chunk *chunk, const Index *indices, size_t count,
                           const float *bounds) {
    for (size_t i = 0; i < count; i++)
        best->waiting[best->waiting_count + i] = (Candidate){bounds[indices[i] - chunk->first], indices[i]};
    best->waiting_count += count;
    size_t newcomers = best->waiting_count - best->reviewed;
    bool full = best->waiting_count + CHUNK_ROWS > walk->capacity;
    if (full || (newcomers >= FIRST_REVIEW && newcomers >= best->reviewed)) review(&walk->scan, best);
    if (full && 2 * best->waiting_count > walk->capacity) drain(&walk->scan, best);
}

static void filter_chunk(Walk *walk, const Chunk *chunk) {
    Scan *scan = &walk->scan;
    const Search *search = scan->search;
    const uint8_t *blocks = segment_of(scan, chunk->first)->coarse +
                            place_in_segment(scan, chunk->first) / BLOCK_ROWS * search->layout.block_bytes;
    bool settled = walk->filtered_chunks++ >= SETTLING_CHUNKS;
    size_t total = 0;
    for (size_t q = 0; q < search->query_count; q += TILE) {
        Passed passed[TILE];
        unsigned any = search->kernel->filter(&search->layout, blocks, chunk->block_count, walk->probes + q,
                                              smaller(TILE, search->query_count - q), passed);
        for (; any; any &= any - 1) {
            size_t i = lowest_bit(any);
            Index indices[CHUNK_ROWS];
            size_t count = list_rows(chunk, passed[i].bits, indices);
            add_candidates(walk, &scan->leaders[q + i], chunk, indices, count, passed[i].bounds);
            total += count;
        }
    }
    judge(&walk->coarse, settled && too_many(total, chunk->allowed_count * search->query_count));
}

static void look_at_all(Walk *walk, const Chunk *chunk, bool finely) {
    Scan *scan = &walk->scan;
    Index all[CHUNK_ROWS], indices[CHUNK_ROWS];
    size_t count = list_rows(chunk, chunk->allowed, all), queries = scan->search->query_count;
    if (finely) {
        uint64_t before = scan->outcome.scored;
        for (size_t q = 0; q < queries; q++)
            look_closer(scan, &scan->leaders[q], memcpy(indices, all, count * sizeof *all), count);
        judge(&walk->fine, too_many(scan->outcome.scored - before, count * queries));
    } else {
        load_rows(scan, all, count);
        for (size_t q = 0; q < queries; q++) look_exactly(scan, &scan->leaders[q], all, count);
    }
}

/* A row that equals the query may have any score, so it is found by its check. */
static void promote_equals(Scan *scan, Leaders *best, const Chunk *chunk) {
    const uint32_t *checks = scan->search->checks + chunk->first;
    uint32_t any = 0;
    for (size_t row = 0; row < chunk->count; row++) any |= 0u - (checks[row] == best->own_check);
    for (size_t row = 0; any && row < chunk->count; row++)
        if (checks[row] == best->own_check && (chunk->allowed[row / BLOCK_ROWS] >> row % BLOCK_ROWS & 1))
            promote_if_equal(scan, best, chunk->first + row);
}

static void visit_rows(Walk *walk, size_t first, size_t stop) {
    Scan *scan = &walk->scan;
    const Search *search = scan->search;
    Chunk chunk;
    if (first >= stop || scan->outcome.status) return;
    find_chunk(search, first, stop - first, &chunk);
    if (!chunk.allowed_count) return;
    for (size_t q = 0; search->promote_exact && q < search->query_count; q++)
        promote_equals(scan, &scan->leaders[q], &chunk);

    const Segment *segment = segment_of(scan, first);
    bool sparse = segment->rows && chunk.allowed_count * SPARSE < chunk.count;
    if (first >= search->sketched)
        look_at_all(walk, &chunk, false);
    else if (sparse || bypassed(&walk->coarse))
        look_at_all(walk, &chunk, segment->fine && !bypassed(&walk->fine));
    else
        filter_chunk(walk, &chunk);
}

static void visit_chunk(Walk *walk, size_t number) {
    const Search *search = walk->scan.search;
    size_t first = number * walk->chunk_rows, stop = smaller(first + walk->chunk_rows, search->count);
    size_t unsketched = search->sketched < first ? first : smaller(search->sketched, stop);
    visit_rows(walk, first, unsketched);
    visit_rows(walk, unsketched, stop);
}

static void walk_part(Walk *walk) {
    const Search *search = walk->scan.search;
    size_t chunks = rounded_up(search->count, walk->chunk_rows) / walk->chunk_rows;
    size_t start = chunks * search->part / search->parts, stop = chunks * (search->part + 1) / search->parts;

    /* A sample from the newest rows back sets a high floor early, even if scores rise with the index. */
    for (size_t back = 0; back < stop - start; back += SAMPLE_STRIDE) visit_chunk(walk, stop - 1 - back);
    for (size_t number = start; number < stop; number++)
        if ((stop - 1 - number) % SAMPLE_STRIDE) visit_chunk(walk, number);
    for (size_t q = 0; search->sketched && q < search->query_count; q++) {
        review(&walk->scan, &walk->scan.leaders[q]);
        drain(&walk->scan, &walk->scan.leaders[q]);
    }
}

static void prepare(const Search *search, Leaders *best, double *scratch) {
    const Layout *layout = &search->layout;
    Query *query = &best->query;
    for (size_t i = 0; i < layout->dim; i++)
        query->weights[i] = i < 32 && (layout->negated >> i & 1) ? -query->vector[i] : query->vector[i];
    if (search->sketched) make_probes(layout, search->kernel, query, scratch);
    const float *itself[SCORE_ROWS];
    double scores[SCORE_ROWS];
    for (size_t i = 0; i < SCORE_ROWS; i++) itself[i] = query->vector;
    search->kernel->score(layout, itself, query->weights, scores);
    best->own_score = scores[0];
    best->own_check = search->kernel->check(query->vector, search->keys, layout->dim);
}

static Walk plan(const Search *search) {
    Walk walk = {.scan = {.search = search}};
    size_t blocks = CHUNK_BLOCKS;
    while (blocks > 1 && blocks * search->layout.block_bytes > CHUNK_BYTES) blocks /= 2;
    walk.chunk_rows = smaller(blocks * BLOCK_ROWS, search->segment_rows);
    walk.capacity = smaller(search->sketched, smaller(MOST_WAITING, ALL_WAITING / search->query_count));
    walk.capacity += 2 * CHUNK_ROWS;
    while (search->segment_rows >> walk.scan.segment_shift > 1) walk.scan.segment_shift++;
    return walk;
}

Outcome search(const Search *search, Match *matches, size_t *found) {
    const Layout *layout = &search->layout;
    size_t count = search->query_count, dim = layout->dim, padded = rounded_up(dim, FINE_STEP);
    Walk walk = plan(search);
    Leaders *leaders = walk.scan.leaders = calloc(count, sizeof *leaders);
    Probe *probes = walk.probes = calloc(count, sizeof *probes);
    double *weights = malloc((count + 3) * dim * sizeof *weights); /* With scratch room at the end. */
    int8_t *codes = calloc(count, padded);
    int16_t *fine_codes = calloc(count, padded * sizeof *fine_codes);
    Candidate *waiting = malloc(count * walk.capacity * sizeof *waiting);
    bool on_disk = !search->segments[0].rows, fine = search->sketched && search->segments[0].fine;
    walk.scan.buffer = on_disk ? malloc((SCORE_ROWS + walk.chunk_rows) * dim * sizeof(float)) : NULL;

    if (leaders && probes && weights && codes && fine_codes && waiting && (walk.scan.buffer || !on_disk)) {
        for (size_t q = 0; q < count; q++) {
            probes[q].codes = codes + q * padded;
            leaders[q].query = (Query){search->queries + q * dim, weights + q * dim, .coarse = &probes[q]};
            leaders[q].query.fine.codes = fine ? fine_codes + q * padded : NULL;
            leaders[q].heap = matches + q * search->top_k;
            leaders[q].waiting = waiting + q * walk.capacity;
            prepare(search, &leaders[q], weights + count * dim);
        }
        walk_part(&walk);
        for (size_t q = 0; q < count; q++) {
            sort_best_first(&leaders[q]);
            found[q] = leaders[q].size;
        }
    } else {
        walk.scan.outcome.status = NO_MEMORY;
    }
    void *allocated[] = {leaders, probes, weights, codes, fine_codes, waiting, walk.scan.buffer};
    for (size_t i = 0; i < sizeof allocated / sizeof *allocated; i++) free(allocated[i]);
    return walk.scan.outcome;
}
