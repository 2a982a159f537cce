/* Runs the C search with no Python, so that it can be cross-compiled or sanitised.
 *
 * Arguments: dim l2 negated rows queries top_k promote. Input: the float32 rows, then the queries.
 * Output: the kernel's name and how many rows it scored, then a line of "index score" pairs for each query.
 */
#include <stdio.h>
#include <stdlib.h>

#include "vault.h"

int main(int argc, char **argv) {
    size_t given[7];
    if (argc != 8) return 2;
    for (int i = 0; i < 7; i++) given[i] = strtoul(argv[i + 1], NULL, 10);
    Layout layout = make_layout(given[0], given[1], (uint32_t)given[2]);
    size_t count = given[3], queries = given[4], top_k = given[5];

    float *rows = malloc(count * layout.dim * sizeof(float));
    float *asked = malloc(queries * layout.dim * sizeof(float));
    if (fread(rows, layout.dim * sizeof(float), count, stdin) != count) return 2;
    if (fread(asked, layout.dim * sizeof(float), queries, stdin) != queries) return 2;
    uint8_t *sketch = calloc((count + BLOCK_ROWS - 1) / BLOCK_ROWS, layout.block_bytes);
    sketch_rows(&layout, rows, sketch, 0, count);

    Search request = {
        .layout = layout,
        .kernel = supported_kernel(0),
        .segments = &(Segment){rows, sketch},
        .segment_rows = 1 << 20,
        .count = count,
        .queries = asked,
        .query_count = queries,
        .top_k = top_k,
        .promote_exact = given[6],
        .parts = 1,
    };
    Match *matches = calloc(queries * top_k, sizeof *matches);
    size_t *found = calloc(queries, sizeof *found);
    printf("%s %lld\n", request.kernel->name, (long long)search(&request, matches, found));
    for (size_t q = 0; q < queries; q++) {
        for (size_t i = 0; i < found[q]; i++)
            printf("%zu %a ", matches[q * top_k + i].index, matches[q * top_k + i].score);
        printf("\n");
    }
    return 0;
}
