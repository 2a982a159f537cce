/* Quantises a query. Every rounding here errs towards letting a row pass. */
#include <float.h>
#include <math.h>

#include "vault.h"

/* The query's side of z.r + a b. */
typedef struct {
    const double *residual; /* r */
    double norm, along;     /* |r| and a. */
    /* Times |z|, this covers the rounding of z, of b and of the exact score. */
    double margin;
    double least_step; /* Keeps the filter's float32 arithmetic in range. */
} Parts;

static double larger(double a, double b) { return a > b ? a : b; }

static double norm_of(const double *values, size_t count) {
    double total = 0;
    for (size_t i = 0; i < count; i++) total += values[i] * values[i];
    return sqrt(total);
}

static double step_for(const double *values, size_t count, int most, double least_step) {
    double largest = 0;
    for (size_t i = 0; i < count; i++) largest = larger(fabs(values[i]), largest);
    return larger(largest / most, least_step);
}

/* Clamps, since another thread may be editing the query. */
static int nearest(double steps, int most) {
    steps = larger(steps, -most);
    return (int)((steps < most ? steps : most) + most + 0.5) - most;
}

static Parts split(const Layout *layout, Query *query, double *residual) {
    const double *weights = query->weights;
    const float *centre = layout->centre;
    double own = 0, whole = norm_of(weights, layout->dim);
    for (size_t i = 0; centre && i < layout->dim; i++) own += weights[i] * centre[i];
    double along = layout->l2 ? 1 : layout->offsets ? own / layout->centre_norm : 0;
    double share = layout->l2 ? 1 : layout->offsets ? along / layout->centre_norm : 0;
    for (size_t i = 0; i < layout->dim; i++) residual[i] = weights[i] - (centre ? share * centre[i] : 0);

    double norm = norm_of(residual, layout->dim), margin = 0x1p-20 * (layout->l2 ? norm : whole);
    query->constant = layout->l2 ? norm * norm : own + 0x1p-30 * whole * layout->centre_norm;
    return (Parts){residual, norm, along, margin, larger(margin / 16, layout->l2 ? 0x1p-30 : 0x1p-200)};
}

static void make_fine_probe(const Layout *layout, const Parts *parts, FineProbe *probe) {
    int most = (int)smaller(INT16_MAX, INT32_MAX / 128 / layout->dim);
    double step = step_for(parts->residual, layout->dim, most, parts->least_step);
    double inverse = 1 / step, error_squares = 0;
    for (size_t i = 0; i < layout->dim; i++) {
        double steps = parts->residual[i] * inverse;
        probe->codes[i] = (int16_t)nearest(steps, most);
        error_squares += (steps - probe->codes[i]) * (steps - probe->codes[i]);
    }
    probe->norm_weight = sqrt(error_squares) + parts->margin * inverse;
    probe->error_weight = parts->norm * inverse + probe->norm_weight;
    probe->offset_weight = parts->along * inverse;
    probe->floor = -INFINITY;
    probe->step = step;
}

/* u, from a float32 product at unit length, which cannot overflow. */
static const double *rotate(const Layout *layout, const Kernel *kernel, const Parts *parts, double *scratch) {
    if (!layout->basis) return parts->residual;
    float *unit = (float *)(scratch + layout->dim), *rotated = unit + layout->dim;
    double inverse = parts->norm > 0 ? 1 / parts->norm : 0;
    for (size_t i = 0; i < layout->dim; i++) unit[i] = (float)(parts->residual[i] * inverse);
    kernel->rotate(layout, unit, rotated);
    for (size_t i = 0; i < layout->width; i++) scratch[i] = rotated[i] * parts->norm;
    return scratch;
}

/* The finest step that keeps a filter's 16-bit sums in range. Rounding adds half a step for each code. */
static double step_for_runs(const double *values, size_t count) {
    enum { RUN_CODES = RUN_LINES * LINE_CODES, MOST = INT16_MAX / 15 - RUN_CODES / 4 - 1 };
    double largest = 0;
    for (size_t first = 0; first < count; first += RUN_CODES) {
        double sums[2] = {0, 0}, magnitudes[2] = {0, 0};
        for (size_t i = first; i < smaller(first + RUN_CODES, count); i++) {
            sums[i / 2 % 2] += values[i];
            magnitudes[i / 2 % 2] += fabs(values[i]);
        }
        for (size_t half = 0; half < 2; half++)
            largest = larger((magnitudes[half] + fabs(sums[half])) / 2, largest);
    }
    return largest / MOST;
}

static void make_coarse_probe(const Layout *layout, const Parts *parts, const double *rotated, Probe *probe) {
    double least_step = larger(step_for_runs(rotated, layout->width), parts->least_step);
    double step = step_for(rotated, layout->width, 127, least_step), inverse = 1 / step;
    double error_squares = 0;
    int64_t code_sum = 0, code_squares = 0;
    for (size_t i = 0; i < layout->width; i++) {
        double steps = rotated[i] * inverse;
        int code = nearest(steps, 127);
        probe->codes[i] = (int8_t)code;
        code_sum += code;
        code_squares += code * code;
        error_squares += (steps - code) * (steps - code);
    }
    double doubt = layout->rounding * parts->norm, code_norm = sqrt((double)code_squares);
    double least_head = larger(norm_of(rotated, layout->width) - doubt, 0);
    double tail =
        layout->width < layout->dim ? sqrt(fabs(parts->norm * parts->norm - least_head * least_head)) : 0;
    /* |z / s| is under twice the reach. The last term is for the filter's own rounding. */
    double slack = sqrt(error_squares) + (doubt + 2 * parts->margin) * inverse + 0x1p-17 * code_norm;
    double relative = 1 + 0x1p-16, absolute = 0x1p-40;
    probe->base = (float)(layout->reach * slack * relative + absolute - 7.5 * (double)code_sum);
    probe->error_weight = (float)(error_unit(layout) * code_norm * relative);
    probe->tail_weight = (float)(tail_unit(layout) * tail * inverse * relative);
    probe->offset_weight = (float)(parts->along * inverse);
    probe->floor = -INFINITY;
    probe->step = step;
}

void make_probes(const Layout *layout, const Kernel *kernel, Query *query, double *scratch) {
    Parts parts = split(layout, query, scratch);
    if (query->fine.codes) make_fine_probe(layout, &parts, &query->fine);
    make_coarse_probe(layout, &parts, rotate(layout, kernel, &parts, scratch + layout->dim), query->coarse);
}

/* Lets the sketches drop rows that cannot reach `score`. */
void raise_floors(const Layout *layout, Query *query, double score) {
    double needed =
        layout->l2 ? (score * (1 + 0x1p-30) + query->constant * (1 - 0x1p-30)) / 2 : score - query->constant;
    needed *= needed > 0 ? 1 - 0x1p-22 : 1 + 0x1p-22;
    double lowered = needed / query->coarse->step - FLT_MIN;
    query->coarse->floor = lowered > FLT_MAX ? FLT_MAX : lowered < -FLT_MAX ? -INFINITY : (float)lowered;
    if (query->fine.codes) query->fine.floor = needed / query->fine.step;
}
