/* Quantises rows. Every rounding here errs towards letting a row pass. */
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "vault.h"

/* Within these ranges the filter's float32 arithmetic cannot overflow. A larger row gets a NaN scale,
 * which always passes. A smaller one is quantised coarsely, which the bound accounts for. */
#define LARGEST_SQUARE 0x1p90
#define SMALLEST_SCALE 0x1p-60f
#define ALWAYS_PASSES 0x7FC00000u
/* A component's root mean square, in steps: the best for 16 levels and a normal distribution. */
#define STEPS_PER_DEVIATION 3.03

enum { LANES = 8, BATCH = 64 };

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
    int32_t largest = 0;
    for (size_t i = 0; i < dim; i++) {
        int32_t magnitude = (int32_t)(bits_of(row[i]) & 0x7FFFFFFFu);
        largest = magnitude > largest ? magnitude : largest;
    }
    return float_of((uint32_t)largest);
}

static double dot(const float *a, const float *b, size_t count) {
    double lanes[LANES] = {0}, total = 0;
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++) lanes[lane] += (double)a[i + lane] * b[i + lane];
    for (; i < count; i++) total += (double)a[i] * b[i];
    for (size_t lane = 0; lane < LANES; lane++) total += lanes[lane];
    return total;
}

Layout make_layout(size_t dim, bool l2, uint32_t negated, const float *centre, const float *basis,
                   size_t width) {
    Layout layout = {
        .dim = dim, .width = width, .l2 = l2, .negated = negated, .centre = centre, .basis = basis};
    layout.centre_norm = centre ? sqrt(dot(centre, centre, dim)) : 0;
    layout.offsets = l2 || layout.centre_norm > 0;
    layout.lines = rounded_up(width, LINE_CODES) / LINE_CODES;
    layout.codes_offset = layout.offsets ? 2 * LINE : LINE;
    layout.block_bytes = layout.codes_offset + layout.lines * LINE;
    layout.fine_bytes = sizeof(FineHeader) + rounded_up(dim, FINE_STEP);
    layout.reach = STEPS_PER_DEVIATION * sqrt((double)width);
    /* In any order of addition, each of the sums errs by less than dim 2^-24 |z|; the rest is for the
     * rounding of the basis and of the vector. */
    layout.rounding = basis ? (double)(dim + 8) * 0x1.1p-24 * sqrt((double)width) : 0;
    return layout;
}

static float offset_of(const Layout *layout, const float *centred, double square) {
    if (layout->l2) return square < 4 * FLT_MIN ? 0 : (float)(-square / 2 * (1 - 0x1p-20));
    return layout->offsets ? (float)(dot(layout->centre, centred, layout->dim) / layout->centre_norm) : 0;
}

/* Writes the codes a line apart from `slot`, and returns the row's header. */
static uint32_t sketch_coarsely(const Layout *layout, const float *rotated, double square, uint8_t *slot) {
    double head = sqrt(layout->basis ? dot(rotated, rotated, layout->width) : square);
    double doubt = layout->rounding * sqrt(square) + 0x1p-100; /* The last is for underflow. */
    double least_head = head > doubt ? head - doubt : 0;
    double tail = layout->width < layout->dim ? sqrt(fabs(square - least_head * least_head)) : 0;
    float least = (float)((head + doubt > tail ? head + doubt : tail) / layout->reach * (1 + 0x1p-20));
    uint32_t scale =
        (bits_of(least > SMALLEST_SCALE ? least : SMALLEST_SCALE) + ~HEADER_SCALE) & HEADER_SCALE;
    float inverse = 1 / float_of(scale);

    double error_squares = 0;
    for (size_t at = 0; at < layout->width; at += BATCH) {
        uint8_t codes[BATCH] = {0};
        float errors[BATCH];
        size_t count = smaller(layout->width - at, BATCH);
        for (size_t i = 0; i < count; i++) {
            float steps = rotated[at + i] * inverse;
            int32_t code = (int32_t)(steps + 8);
            code = code < 0 ? 0 : code > 15 ? 15 : code;
            codes[i] = (uint8_t)code;
            errors[i] = steps - ((float)code - 7.5f);
        }
        error_squares += dot(errors, errors, count);
        for (size_t i = 0; i < count; i += LINE_CODES, slot += LINE)
            for (size_t j = 0; j < 4; j++) slot[j] = (uint8_t)(codes[i + j] | codes[i + j + 4] << 4);
    }
    double error = sqrt(error_squares) + doubt * inverse + 0x1p-20 * layout->reach;
    uint32_t error_field = ((uint32_t)(error / error_unit(layout)) | HEADER_TAIL) + 1;
    return scale | error_field | ((uint32_t)(tail * inverse / tail_unit(layout)) + 1);
}

static FineHeader sketch_finely(const Layout *layout, const float *centred, double square, int8_t *codes) {
    float least = largest_magnitude(centred, layout->dim) / 127;
    float scale = least > SMALLEST_SCALE ? least : SMALLEST_SCALE, inverse = 256 / scale;
    uint32_t error_squares = 0;
    for (size_t i = 0, dim = layout->dim; i < dim; i++) {
        /* The component in 256ths of the scale: the high byte is the rounded code, and the low byte
         * gives the error to within one. */
        int32_t steps = (int32_t)(centred[i] * inverse + (256 * 128 + 128.5f));
        int16_t error = (int16_t)(abs((steps & 255) - 128) + 1);
        codes[i] = (int8_t)((steps >> 8) - 128);
        error_squares += (uint32_t)(error * error);
    }
    double margin = 1 + 0x1p-20;
    return (FineHeader){scale, (float)(sqrt(error_squares) / 256 * margin),
                        (float)(sqrt(square) / scale * margin), 0};
}

void sketch_rows(const Layout *layout, const float *centred, const float *rotated, size_t start, size_t stop,
                 uint8_t *coarse, uint8_t *fine) {
    for (size_t index = start; index < stop; index++, centred += layout->dim, rotated += layout->width) {
        uint8_t *slot = coarse + index / BLOCK_ROWS * layout->block_bytes + index % BLOCK_ROWS * 4;
        double square = dot(centred, centred, layout->dim);
        bool in_range = square <= LARGEST_SQUARE;
        float offset = in_range ? offset_of(layout, centred, square) : 0;
        uint32_t header =
            in_range ? sketch_coarsely(layout, rotated, square, slot + layout->codes_offset) : ALWAYS_PASSES;
        memcpy(slot, &header, sizeof header);
        if (layout->offsets) memcpy(slot + LINE, &offset, sizeof offset);
        if (!fine) continue;
        uint8_t *record = fine + index * layout->fine_bytes;
        FineHeader fields = {.scale = float_of(ALWAYS_PASSES)};
        if (in_range) fields = sketch_finely(layout, centred, square, (int8_t *)record + sizeof fields);
        fields.offset = offset;
        memcpy(record, &fields, sizeof fields);
    }
}
