/* The loops over data that a caller stores: see _external.py and _hamming.py. */
#include <string.h>

#include "vault.h"

enum { AHEAD = 6 }; /* Records. */

size_t bound_rows(const Kernel *kernel, const RowProbe *probe, const uint8_t *records, size_t first,
                  size_t count, const size_t *chosen, size_t chosen_count, double *bounds) {
    size_t bytes = sizeof(RowHeader) + probe->width, done = 0;
    for (; chosen ? done < chosen_count && chosen[done] - first < count : done < count; done++) {
        size_t place = chosen ? chosen[done] - first : done;
        size_t later = !chosen                       ? place + AHEAD
                       : done + AHEAD < chosen_count ? chosen[done + AHEAD] - first
                                                     : count;
        for (size_t at = 0; later < count && at < bytes; at += LINE) prefetch(records + later * bytes + at);
        const uint8_t *record = records + place * bytes;
        RowHeader row;
        memcpy(&row, record, sizeof row);
        double dot = kernel->fine_dot((const int8_t *)record + sizeof row, probe->codes, probe->width);
        bounds[done] = row.scale * (probe->step * dot + probe->norm * row.error + probe->slack);
    }
    return done;
}

void score_rows(const Kernel *kernel, size_t dim, const float *rows, size_t count, const double *weights,
                double *scores) {
    Layout layout = {.dim = dim};
    for (size_t first = 0; first < count; first += SCORE_ROWS) {
        const float *group[SCORE_ROWS];
        double totals[SCORE_ROWS];
        for (size_t i = 0; i < SCORE_ROWS; i++) group[i] = rows + smaller(first + i, count - 1) * dim;
        kernel->score(&layout, group, weights, totals);
        memcpy(scores + first, totals, smaller(SCORE_ROWS, count - first) * sizeof *totals);
    }
}
