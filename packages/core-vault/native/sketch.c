/* Quantises rows and queries. Every rounding here errs towards letting a row pass. */
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "vault.h"

/* Within these ranges the filter's float32 arithmetic cannot overflow. A larger row gets a NaN scale,
 * which always passes. Smaller rows and queries are quantised coarsely, which the bound accounts for. */
#define LARGEST_COMPONENT 0x1p40f
#define SMALLEST_SCALE 0x1p-60f
#define SMALLEST_STEP 0x1p-30
#define ALWAYS_PASSES 0x7FC00000u

/* One byte spans the largest possible |e| and |c|. */
static double error_unit(const Layout *layout) { return 0.51 * sqrt((double)layout->dim) / 255; }
static double norm_unit(const Layout *layout) { return 128 * sqrt((double)layout->dim) / 255; }

static uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static float float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static float largest_magnitude(const float *row, size_t dim) {
    uint32_t largest = 0;
    for (size_t i = 0; i < dim; i++) {
        uint32_t magnitude = bits_of(row[i]) & 0x7FFFFFFFu;
        largest = magnitude > largest ? magnitude : largest;
    }
    return float_of(largest);
}

static double square_norm(const float *row, size_t dim) {
    double total = 0;
    for (size_t i = 0; i < dim; i++) total += (double)row[i] * row[i];
    return total;
}

Layout make_layout(size_t dim, bool l2, uint32_t negated) {
    size_t groups = (dim + GROUP_DIMS - 1) / GROUP_DIMS, codes_offset = l2 ? 2 * LINE : LINE;
    size_t runs = (groups + RUN_GROUPS - 1) / RUN_GROUPS;
    return (Layout){dim, groups, runs, codes_offset, codes_offset + groups * LINE, l2, negated};
}

/* Returns the row's header. Unless `slot` is NULL, writes each group of codes a line apart from there. */
static uint32_t quantise(const Layout *layout, const float *row, uint8_t *slot) {
    float largest = largest_magnitude(row, layout->dim);
    if (!(largest <= LARGEST_COMPONENT)) return ALWAYS_PASSES;
    float least = largest / 127 > SMALLEST_SCALE ? largest / 127 : SMALLEST_SCALE;
    uint32_t scale = (bits_of(least) + 0xFFFFu) & HEADER_SCALE;
    float fine_inverse = 256 / float_of(scale);

    uint32_t code_squares = 0, error_squares = 0;
    for (size_t at = 0; at < layout->dim; at += LINE) {
        uint8_t codes[LINE] = {0};
        size_t count = smaller(layout->dim - at, LINE);
        for (size_t i = 0; i < count; i++) {
            /* The component in 256ths of the scale: the high byte is the rounded code, and the low
             * byte gives the error to within one. */
            int32_t fine = (int32_t)(row[at + i] * fine_inverse + (256 * CODE_BIAS + 128.5f));
            int16_t code = (int16_t)((fine >> 8) - CODE_BIAS), error = (int16_t)(abs((fine & 255) - 128) + 1);
            codes[i] = (uint8_t)(fine >> 8);
            code_squares += (uint32_t)(code * code);
            error_squares += (uint32_t)(error * error);
        }
        for (size_t i = 0; slot && i < count; i += GROUP_DIMS, slot += LINE)
            memcpy(slot, codes + i, GROUP_DIMS);
    }
    uint32_t error = (uint32_t)(sqrt(error_squares) / 256 / error_unit(layout)) + 1;
    uint32_t norm = (uint32_t)(sqrt(code_squares) / norm_unit(layout)) + 1;
    return scale | error << 8 | norm;
}

void sketch_rows(const Layout *layout, const float *rows, uint8_t *sketch, size_t start, size_t stop) {
    for (size_t index = start; index < stop; index++) {
        const float *row = rows + index * layout->dim;
        uint8_t *slot = sketch + index / BLOCK_ROWS * layout->block_bytes + index % BLOCK_ROWS * GROUP_DIMS;
        uint32_t header = quantise(layout, row, slot + layout->codes_offset);
        memcpy(slot, &header, sizeof header);
        if (layout->l2) {
            double half = square_norm(row, layout->dim) / 2 * (1 - 0x1p-20);
            float half_square = header == ALWAYS_PASSES || half < FLT_MIN ? 0 : (float)half;
            memcpy(slot + LINE, &half_square, sizeof half_square);
        }
    }
}

enum { RUN_DIMS = RUN_GROUPS * GROUP_DIMS };

static size_t half_of(size_t component) { return component % GROUP_DIMS / 2; }

/* The finest step that keeps the codes within the limits of a Probe. Rounding 16 of them adds at most 8. */
static double query_step(const Layout *layout, const float *query) {
    double step = fmax(largest_magnitude(query, layout->dim) / 64.0, SMALLEST_STEP);
    for (size_t start = 0; start < layout->dim; start += RUN_DIMS) {
        double halves[2] = {0, 0};
        for (size_t i = start; i < smaller(start + RUN_DIMS, layout->dim); i++)
            halves[half_of(i)] += fabs(query[i]);
        step = fmax(step, fmax(halves[0], halves[1]) / 250);
    }
    return step;
}

/* `unbias` and `codes` must come zeroed, the latter up to a whole group, so that padding counts for nothing.
 */
void make_probe(const Layout *layout, const float *query, double *weights, int8_t *codes, uint16_t *unbias,
                Probe *probe) {
    double step = query_step(layout, query), error_squares = 0;
    for (size_t i = 0; i < layout->dim; i++) {
        weights[i] = i < 32 && (layout->negated >> i & 1) ? -(double)query[i] : query[i];
        double scaled = fmin(fmax(weights[i] / step, -64), 64); /* Even if another thread edits the query. */
        codes[i] = (int8_t)((int)(scaled + 64.5) - 64);
        unbias[2 * (i / RUN_DIMS) + half_of(i)] -= (uint16_t)(CODE_BIAS * codes[i]);
        error_squares += (scaled - codes[i]) * (scaled - codes[i]);
    }
    double square = square_norm(query, layout->dim), norm = sqrt(square) / step, error = sqrt(error_squares);
    /* The margins cover the filter's own rounding and underflow, and the rounding of the exact score. */
    double relative = 1 + 0x1p-16, absolute = 0x1p-60, dot_rounding = 0x1p-18 * (norm + error);
    *probe = (Probe){
        .codes = codes,
        .unbias = unbias,
        .error_weight = (float)(error_unit(layout) * norm * relative / 256 + absolute),
        .norm_weight = (float)(norm_unit(layout) * (error + dot_rounding) * relative + absolute),
        .inverse_step = (float)(1 / step),
        .floor = -INFINITY,
        .header = quantise(layout, query, NULL),
        .step = step,
        .square = square,
    };
}

/* Let the filter drop rows that cannot reach `score`. */
void raise_floor(const Layout *layout, Probe *probe, double score) {
    double product = layout->l2 ? (score * (1 + 0x1p-30) + probe->square * (1 - 0x1p-30)) / 2 : score;
    double lowered = product / probe->step * (product > 0 ? 1 - 0x1p-22 : 1 + 0x1p-22);
    probe->floor = lowered > FLT_MAX ? FLT_MAX : lowered < -FLT_MAX ? -INFINITY : (float)lowered;
}
