/* The walk that all kernels share: filter a chunk of coarse sketches for every query while it is in the
 * cache. The rows that pass wait, and the likeliest of them get a closer look first, so that the floor
 * has risen by the time the rest have their turn. */
#include <float.h>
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
    uint64_t allowed[CHUNK_WORDS];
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
    Chunk gang[TILE]; /* Chunks that wait to be filtered together. */
    size_t gang_size;
} Walk;

static float larger_float(float a, float b) { return a > b ? a : b; }

static bool bypassed(Bypass *bypass) { return bypass->left && bypass->left--; }

static bool too_many(uint64_t passed, uint64_t of) { return 4 * passed >= 3 * of; }

static void judge(Bypass *bypass, bool failed) {
    bypass->left = failed ? bypass->next : 0;
    bypass->next = failed ? smaller(2 * bypass->next + 1, LONGEST_BYPASS) : 0;
}

/* Keeps the rows whose bit, after `flip`, is set. Only `known` blocks have bits; the others' are 0. */
static void narrow(Chunk *chunk, const uint8_t *bits, size_t known, uint64_t flip) {
    uint64_t words[CHUNK_WORDS] = {0};
    size_t first_block = chunk->first / BLOCK_ROWS;
    memcpy(words, bits + 2 * first_block, 2 * smaller(chunk->block_count, known - first_block));
    chunk->allowed_count = 0;
    for (size_t word = 0; word < CHUNK_WORDS; word++)
        chunk->allowed_count += count_bits(chunk->allowed[word] &= words[word] ^ flip);
}

static void find_chunk(const Search *search, size_t first, size_t count, Chunk *chunk) {
    *chunk = (Chunk){first, count, rounded_up(count, BLOCK_ROWS) / BLOCK_ROWS, count, {0}};
    for (size_t word = 0; word < count / WORD_ROWS; word++) chunk->allowed[word] = UINT64_MAX;
    if (count % WORD_ROWS) chunk->allowed[count / WORD_ROWS] = ((uint64_t)1 << count % WORD_ROWS) - 1;
    if (search->allowed) narrow(chunk, search->allowed, SIZE_MAX, 0);
    if (first / BLOCK_ROWS < search->deleted_blocks)
        narrow(chunk, search->deleted, search->deleted_blocks, UINT64_MAX);
}

/* The allowed rows among those that `chosen` has a bit for. */
static size_t list_rows(const Chunk *chunk, const void *chosen, Index *indices) {
    size_t count = 0;
    for (size_t word = 0; word * WORD_ROWS < chunk->count; word++) {
        Index first = (Index)(chunk->first + word * WORD_ROWS);
        uint64_t bits;
        memcpy(&bits, (const uint64_t *)chosen + word, sizeof bits);
        if ((bits &= chunk->allowed[word]) == UINT64_MAX) {
            for (Index row = 0; row < WORD_ROWS; row++) indices[count + row] = first + row;
            count += WORD_ROWS;
        } else {
            for (; bits; bits &= bits - 1) indices[count++] = first + lowest_bit(bits);
        }
    }
    return count;
}

static void look_closer(Scan *scan, Leaders *best, Index *indices, size_t count) {
    look_exactly(scan, best, indices, look_finely(scan, best, indices, count));
}

/* Drops the candidates from `start` on that have been looked at, or are below the floor. */
static void sift(Leaders *best, size_t start) {
    Index *waiting = best->waiting;
    float *bounds = best->bounds, floor = larger_float(best->query.coarse->floor, -FLT_MAX);
    size_t kept = start;
    for (size_t i = start, end = best->waiting_count; i < end; i++) {
        float bound = bounds[kept] = bounds[i];
        waiting[kept] = waiting[i];
        kept += !(bound < floor);
    }
    best->waiting_count = best->reviewed = kept;
}

/* Deals the newcomers into groups, and looks at the likeliest of each. */
static void review(Scan *scan, Leaders *best) {
    size_t end = best->waiting_count;
    size_t groups = smaller(smaller(scan->search->top_k * 3 / 2 + 1, CHUNK_ROWS), end - best->reviewed);
    float highest[CHUNK_ROWS];
    Index likeliest[CHUNK_ROWS];
    for (size_t group = 0; group < groups; group++)
        highest[group] = best->bounds[likeliest[group] = (Index)(best->reviewed + group)];
    for (size_t at = best->reviewed + groups; at < end; at += groups)
        for (Index group = 0, dealt = (Index)smaller(groups, end - at); group < dealt; group++) {
            float bound = (best->bounds + at)[group];
            Index higher = 0u - (bound > highest[group]); /* A mask, so that the loop has no branch. */
            likeliest[group] ^= (likeliest[group] ^ ((Index)at + group)) & higher;
            highest[group] = larger_float(bound, highest[group]);
        }
    for (size_t group = 0; group < groups; group++) {
        best->bounds[likeliest[group]] = -INFINITY; /* No true bound is below -FLT_MAX. */
        likeliest[group] = best->waiting[likeliest[group]];
    }
    look_closer(scan, best, likeliest, groups);
    sift(best, best->reviewed);
}

static void drain(Scan *scan, Leaders *best) {
    for (size_t at = 0; at < best->waiting_count;) {
        Index indices[CHUNK_ROWS];
        size_t count = 0;
        float floor = best->query.coarse->floor;
        for (; at < best->waiting_count && count < CHUNK_ROWS; at++) {
            indices[count] = best->waiting[at];
            count += !(best->bounds[at] < floor);
        }
        look_closer(scan, best, indices, count);
    }
    best->waiting_count = best->reviewed = 0;
}

/* Returns how many rows passed. */
static size_t add_candidates(Walk *walk, Leaders *best, const Chunk *chunk, const Lane *lane) {
    Index *indices = best->waiting + best->waiting_count;
    float *bounds = best->bounds + best->waiting_count;
    size_t count = list_rows(chunk, lane->passed, indices);
    for (size_t i = 0; i < count; i++) bounds[i] = lane->bounds[indices[i] - chunk->first];
    best->waiting_count += count;

    size_t newcomers = best->waiting_count - best->reviewed;
    bool full = best->waiting_count + CHUNK_ROWS > walk->capacity;
    if (full || (newcomers >= FIRST_REVIEW && 2 * newcomers >= best->reviewed)) review(&walk->scan, best);
    if (full) sift(best, 0);
    if (full && 2 * best->waiting_count > walk->capacity) drain(&walk->scan, best);
    return count;
}

static const uint8_t *blocks_of(const Scan *scan, const Chunk *chunk) {
    return segment_of(scan, chunk->first)->coarse +
           place_in_segment(scan, chunk->first) / BLOCK_ROWS * scan->search->layout.block_bytes;
}

/* Filters one chunk for a tile of queries at a time, or else chunks of equal length for each query. */
static void filter_chunks(Walk *walk, const Chunk *chunks, size_t chunk_count) {
    Scan *scan = &walk->scan;
    const Search *search = scan->search;
    size_t chunk_step = chunk_count > 1, query_step = !chunk_step, allowed = 0, passed = 0;
    for (size_t q = 0; q < search->query_count; q += query_step ? TILE : 1) {
        Lane lanes[TILE];
        size_t count = query_step ? smaller(TILE, search->query_count - q) : chunk_count;
        for (size_t i = 0; i < count; i++) {
            lanes[i].blocks = blocks_of(scan, &chunks[i * chunk_step]);
            lanes[i].probe = &walk->probes[q + i * query_step];
            allowed += chunks[i * chunk_step].allowed_count;
        }
        unsigned any = search->kernel->filter(&search->layout, lanes, count, chunks->block_count);
        for (; any; any &= any - 1) {
            size_t i = lowest_bit(any);
            passed +=
                add_candidates(walk, &scan->leaders[q + i * query_step], &chunks[i * chunk_step], &lanes[i]);
        }
    }
    judge(&walk->coarse, walk->filtered_chunks >= SETTLING_CHUNKS && too_many(passed, allowed));
    walk->filtered_chunks += chunk_count;
}

static void filter_gang(Walk *walk) {
    if (walk->gang_size) filter_chunks(walk, walk->gang, walk->gang_size);
    walk->gang_size = 0;
}

/* With few queries the scan waits for memory, which serves several streams faster than one. */
static void filter_soon(Walk *walk, const Chunk *chunk) {
    if (walk->scan.search->query_count >= TILE || chunk->count < walk->chunk_rows || walk->coarse.next) {
        filter_chunks(walk, chunk, 1);
    } else {
        walk->gang[walk->gang_size++] = *chunk;
        if (walk->gang_size == TILE) filter_gang(walk);
    }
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
        bool in_memory = load_rows(scan, all, count);
        size_t run = in_memory && count == chunk->count ? count - count % SCORE_ROWS : 0;
        for (size_t q = 0; q < queries; q++) {
            if (run) score_run(scan, &scan->leaders[q], chunk->first, run);
            look_exactly(scan, &scan->leaders[q], all + run, count - run);
        }
    }
}

/* A row that equals the query may have any score, so it is found by its check. */
static void promote_equals(Scan *scan, Leaders *best, const Chunk *chunk) {
    const uint32_t *checks = scan->search->checks + chunk->first;
    uint32_t any = 0;
    for (size_t row = 0; row < chunk->count; row++) any |= 0u - (checks[row] == best->own_check);
    for (size_t row = 0; any && row < chunk->count; row++)
        if (checks[row] == best->own_check && (chunk->allowed[row / WORD_ROWS] >> row % WORD_ROWS & 1))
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
        filter_soon(walk, &chunk);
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
    size_t stream_chunks = rounded_up(stop - start, TILE) / TILE;
    for (size_t step = 0; step < stream_chunks; step++)
        for (size_t number = start + step; number < stop; number += stream_chunks)
            if ((stop - 1 - number) % SAMPLE_STRIDE) visit_chunk(walk, number);
    filter_gang(walk);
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
    Index *waiting = malloc(count * walk.capacity * sizeof *waiting);
    float *bounds = malloc(count * walk.capacity * sizeof *bounds);
    bool on_disk = !search->segments[0].rows, fine = search->sketched && search->segments[0].fine;
    walk.scan.buffer = on_disk ? malloc((SCORE_ROWS + walk.chunk_rows) * dim * sizeof(float)) : NULL;

    if (leaders && probes && weights && codes && fine_codes && waiting && bounds &&
        (walk.scan.buffer || !on_disk)) {
        for (size_t q = 0; q < count; q++) {
            probes[q].codes = codes + q * padded;
            leaders[q].query = (Query){search->queries + q * dim, weights + q * dim, .coarse = &probes[q]};
            leaders[q].query.fine.codes = fine ? fine_codes + q * padded : NULL;
            leaders[q].heap = matches + q * search->top_k;
            leaders[q].waiting = waiting + q * walk.capacity;
            leaders[q].bounds = bounds + q * walk.capacity;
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
    void *allocated[] = {leaders, probes, weights, codes, fine_codes, waiting, bounds, walk.scan.buffer};
    for (size_t i = 0; i < sizeof allocated / sizeof *allocated; i++) free(allocated[i]);
    return walk.scan.outcome;
}
