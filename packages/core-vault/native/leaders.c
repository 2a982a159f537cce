/* The fine and the exact look at a query's candidates, and the heap of its best. */
#include <math.h>
#include <string.h>

#include "scan.h"

enum { FINE_AHEAD_BYTES = 3072, LONGEST_PREFETCH = 2048 };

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

static bool would_lead(const Search *search, const Leaders *best, const Match *match) {
    return best->size < search->top_k || worse(best->heap, match);
}

static void admit(const Search *search, Leaders *best, Match match) {
    if (best->size < search->top_k) {
        size_t place = best->size++;
        for (; place && worse(&match, &best->heap[(place - 1) / 2]); place = (place - 1) / 2)
            best->heap[place] = best->heap[(place - 1) / 2];
        best->heap[place] = match;
    } else {
        replace_root(best->heap, best->size, match);
    }
    if (best->size == search->top_k && search->sketched)
        raise_floors(&search->layout, &best->query, best->heap->rank);
}

void sort_best_first(Leaders *best) {
    for (size_t size = best->size; size > 1; size--) {
        Match worst = best->heap[0];
        replace_root(best->heap, size - 1, best->heap[size - 1]);
        best->heap[size - 1] = worst;
    }
}

static void prefetch_bytes(const void *start, size_t size) {
    size = smaller(size, LONGEST_PREFETCH);
    for (size_t at = 0; at < size; at += LINE) prefetch((const char *)start + at);
    prefetch((const char *)start + size - 1);
}

static void require(Scan *scan, bool was_read, const float *row, size_t index) {
    const Search *search = scan->search;
    if (was_read && search->kernel->check(row, search->keys, search->layout.dim) == search->checks[index])
        return;
    scan->outcome.status = BAD_ROW;
    scan->outcome.bad_row = index;
}

/* If those rows of one chunk are on disk and close together, one read serves them for every query.
 * Returns whether they are now in memory. */
bool load_rows(Scan *scan, const Index *indices, size_t count) {
    if (segment_of(scan, indices[0])->rows) return true;
    size_t dim = scan->search->layout.dim, first = indices[0], span = indices[count - 1] + 1 - first;
    if (8 * count < span) return false;
    float *rows = scan->buffer + SCORE_ROWS * dim;
    scan->loaded_count = 0;
    if (!read_at(scan->search->file, (uint64_t)first * dim * sizeof *rows, span * dim * sizeof *rows, rows))
        return false; /* Reading them one by one will name the row at fault. */
    for (size_t i = 0; i < count; i++) require(scan, true, rows + (indices[i] - first) * dim, indices[i]);
    scan->loaded_first = first;
    scan->loaded_count = span;
    return true;
}

static const float *read_row(Scan *scan, size_t index, size_t slot) {
    size_t dim = scan->search->layout.dim;
    if (index - scan->loaded_first < scan->loaded_count)
        return scan->buffer + (SCORE_ROWS + index - scan->loaded_first) * dim;
    float *row = scan->buffer + slot * dim;
    require(scan, read_at(scan->search->file, (uint64_t)index * dim * sizeof *row, dim * sizeof *row, row),
            row, index);
    return row;
}

static const float *resident_row(const Scan *scan, size_t index) {
    const float *rows = segment_of(scan, index)->rows;
    return rows ? rows + place_in_segment(scan, index) * scan->search->layout.dim : NULL;
}

static bool equals_query(const Search *search, const Leaders *best, const float *row) {
    return !memcmp(row, best->query.vector, search->layout.dim * sizeof *row);
}

void promote_if_equal(Scan *scan, Leaders *best, size_t index) {
    Match match = {INFINITY, best->own_score, index, true};
    if (!would_lead(scan->search, best, &match)) return;
    const float *row = resident_row(scan, index);
    if (equals_query(scan->search, best, row ? row : read_row(scan, index, 0)))
        admit(scan->search, best, match);
}

static const uint8_t *fine_record(const Scan *scan, size_t index) {
    return segment_of(scan, index)->fine + place_in_segment(scan, index) * scan->search->layout.fine_bytes;
}

/* Keeps those that pass, and returns how many. */
size_t look_finely(Scan *scan, const Leaders *best, Index *indices, size_t count) {
    const FineProbe *probe = &best->query.fine;
    if (!probe->codes || best->size < scan->search->top_k) return count;
    size_t bytes = scan->search->layout.fine_bytes, kept = 0, fetched = 0;
    size_t ahead = FINE_AHEAD_BYTES / bytes + 1;
    for (size_t i = 0; i < count; i++) {
        /* Scattered rows are fetched early, so that their waits for memory overlap. */
        for (; fetched < smaller(i + ahead + 1, count); fetched++)
            prefetch_bytes(fine_record(scan, indices[fetched]), bytes);
        const uint8_t *record = fine_record(scan, indices[i]);
        FineHeader row;
        memcpy(&row, record, sizeof row);
        double steps = scan->search->kernel->fine_dot((const int8_t *)record + sizeof row, probe->codes,
                                                      bytes - sizeof row);
        steps += row.error * probe->error_weight + row.norm * probe->norm_weight;
        indices[kept] = indices[i];
        kept += !(row.scale * steps + row.offset * probe->offset_weight < probe->floor);
    }
    scan->outcome.fine += count;
    return kept;
}

static void offer(const Search *search, Leaders *best, const float *row, size_t index, double score) {
    Match match = {score, score, index, score == best->own_score && equals_query(search, best, row)};
    if (!(match.exact && search->promote_exact)) admit(search, best, match); /* Or it is in already. */
}

static void score_group(Scan *scan, Leaders *best, const Index *indices, size_t count) {
    const Search *search = scan->search;
    const float *rows[SCORE_ROWS] = {0};
    double scores[SCORE_ROWS];
    for (size_t i = 0; i < count; i++)
        if (!(rows[i] = resident_row(scan, indices[i]))) rows[i] = read_row(scan, indices[i], i);
    for (size_t i = count; i < SCORE_ROWS; i++) rows[i] = rows[0];
    search->kernel->score(&search->layout, rows, best->query.weights, scores);
    for (size_t i = 0; i < count; i++)
        if (would_lead(search, best, &(Match){.rank = scores[i], .index = indices[i]}))
            offer(search, best, rows[i], indices[i], scores[i]);
}

void look_exactly(Scan *scan, Leaders *best, const Index *indices, size_t count) {
    for (size_t at = 0, fetched = 0; at < count && !scan->outcome.status; at += SCORE_ROWS) {
        for (; fetched < smaller(at + 2 * SCORE_ROWS, count); fetched++) {
            const float *row = resident_row(scan, indices[fetched]);
            if (row) prefetch_bytes(row, scan->search->layout.dim * sizeof *row);
        }
        score_group(scan, best, indices + at, smaller(SCORE_ROWS, count - at));
    }
    scan->outcome.scored += count;
}

/* Each lane of the scorer takes its own stretch of the rows, since memory serves several streams faster
 * than one. */
void score_run(Scan *scan, Leaders *best, size_t first, size_t count) {
    const Search *search = scan->search;
    size_t dim = search->layout.dim, stretch = count / SCORE_ROWS;
    const float *start = resident_row(scan, first), *rows[SCORE_ROWS];
    if (!start) start = read_row(scan, first, 0);
    for (size_t at = 0; at < stretch; at++) {
        double scores[SCORE_ROWS];
        for (size_t i = 0; i < SCORE_ROWS; i++) rows[i] = start + (at + i * stretch) * dim;
        search->kernel->score(&search->layout, rows, best->query.weights, scores);
        double highest = scores[0];
        for (size_t i = 1; i < SCORE_ROWS; i++) highest = scores[i] > highest ? scores[i] : highest;
        if (!would_lead(search, best, &(Match){.rank = highest, .index = first + at})) continue;
        for (size_t i = 0, index = first + at; i < SCORE_ROWS; i++, index += stretch)
            if (would_lead(search, best, &(Match){.rank = scores[i], .index = index}))
                offer(search, best, rows[i], index, scores[i]);
    }
    scan->outcome.scored += count;
}
