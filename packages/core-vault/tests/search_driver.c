/* Runs the C search with no Python, so that it can be cross-compiled or sanitised.
 *
 * Arguments: a file, then the numbers below. The file holds the rows, the centre and the basis if there
 * are any, the centred and the rotated rows, the keys of the checks, and the queries.
 * Output: the kernel's name and how many rows it scored, then a line of "index score" pairs for each query.
 */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>

#include "vault.h"

enum { DIM, L2, NEGATED, CENTRE, BASIS, WIDTH, ROWS, QUERIES, TOP_K, ON_DISK, NUMBERS };

static void *next_words(FILE *file, size_t count) {
    void *words = count ? malloc(4 * count) : NULL;
    if (count && fread(words, 4, count, file) != count) exit(2);
    return words;
}

int main(int argc, char **argv) {
    size_t given[NUMBERS];
    FILE *file = argc == NUMBERS + 2 ? fopen(argv[1], "rb") : NULL;
    if (!file) return 2;
    for (int i = 0; i < NUMBERS; i++) given[i] = strtoul(argv[i + 2], NULL, 10);
    size_t dim = given[DIM], count = given[ROWS], queries = given[QUERIES], top_k = given[TOP_K];
    const float *rows = next_words(file, count * dim);
    const float *centre = next_words(file, given[CENTRE] * dim);
    const float *basis = next_words(file, given[BASIS] * dim * given[WIDTH]);
    const float *centred = next_words(file, count * dim);
    const float *rotated = next_words(file, count * given[WIDTH]);
    const uint32_t *keys = next_words(file, dim);

    Layout layout = make_layout(dim, given[L2], (uint32_t)given[NEGATED], centre, basis, given[WIDTH]);
    const Kernel *kernel = supported_kernel(0);
    size_t sketched = count - count % BLOCK_ROWS;
    uint8_t *coarse = calloc(sketched / BLOCK_ROWS, layout.block_bytes);
    uint8_t *fine = given[ON_DISK] ? NULL : calloc(sketched, layout.fine_bytes);
    sketch_rows(&layout, centred, rotated, 0, sketched, coarse, fine);
    uint32_t *checks = malloc(count * sizeof *checks);
    for (size_t i = 0; i < count; i++) checks[i] = kernel->check(rows + i * dim, keys, dim);

    Segment segment = {given[ON_DISK] ? NULL : rows, coarse, fine};
    Search request = {
        .layout = layout,
        .kernel = kernel,
        .segments = &segment,
        .segment_rows = 1 << 20,
        .count = count,
        .sketched = sketched,
        .file = fileno(file),
        .checks = checks,
        .keys = keys,
        .queries = next_words(file, queries * dim),
        .query_count = queries,
        .top_k = top_k,
        .promote_exact = true,
        .parts = 1,
    };
    Match *matches = calloc(queries * top_k, sizeof *matches);
    size_t *found = calloc(queries, sizeof *found);
    Outcome outcome = search(&request, matches, found);
    printf("%s %lu\n", kernel->name, (unsigned long)outcome.scored);
    for (size_t q = 0; q < queries; q++) {
        for (size_t i = 0; i < found[q]; i++)
            printf("%lu %a ", (unsigned long)matches[q * top_k + i].index, matches[q * top_k + i].score);
        printf("\n");
    }
    return (int)outcome.status;
}
