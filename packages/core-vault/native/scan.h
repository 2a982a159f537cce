/* The state of one search. search.c walks the coarse sketches, and leaders.c takes the closer looks. */
#ifndef SCAN_H
#define SCAN_H

#include "vault.h"

typedef uint32_t Index;

typedef struct {
    Query query;
    double own_score; /* What a row equal to the query scores. */
    uint32_t own_check;
    Match *heap; /* The worst match is at the root. */
    size_t size;
    /* These rows passed the coarse sketch, and the floor may yet rise past their bounds. */
    Index *waiting;
    float *bounds;
    size_t waiting_count, reviewed;
} Leaders;

typedef struct {
    const Search *search;
    Leaders *leaders;
    unsigned segment_shift;
    float *buffer; /* For rows from disk: SCORE_ROWS odd ones, and then those of one chunk. */
    size_t loaded_first, loaded_count;
    Outcome outcome;
} Scan;

static inline const Segment *segment_of(const Scan *scan, size_t index) {
    return &scan->search->segments[index >> scan->segment_shift];
}

static inline size_t place_in_segment(const Scan *scan, size_t index) {
    return index & (scan->search->segment_rows - 1);
}

/* Each takes at most a chunk of rows. */
bool load_rows(Scan *, const Index *indices, size_t count);
size_t look_finely(Scan *, const Leaders *, Index *indices, size_t count);
void look_exactly(Scan *, Leaders *, const Index *indices, size_t count);
/* `count` is a multiple of SCORE_ROWS, and the rows are resident or loaded. */
void score_run(Scan *, Leaders *, size_t first, size_t count);
void promote_if_equal(Scan *, Leaders *, size_t index);
void sort_best_first(Leaders *);

#endif
