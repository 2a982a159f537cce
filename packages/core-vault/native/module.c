/* core_vault._native: checks every buffer's size, then works without the GIL. See _native.pyi. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdlib.h>
#include <string.h>

#include "vault.h"

static int refuse(const char *reason) {
    PyErr_SetString(PyExc_ValueError, reason);
    return 0;
}

static int to_size(PyObject *number, void *size) {
    *(size_t *)size = PyLong_AsSize_t(number);
    return !PyErr_Occurred();
}

static int holds(const Py_buffer *view, size_t count, size_t bytes_each) {
    return (size_t)view->len / bytes_each >= count || refuse("a buffer is too small");
}

/* The layout points into the tuple's bytes, which the caller's arguments keep alive. */
static int to_layout(PyObject *space, void *layout) {
    size_t dim;
    int l2;
    unsigned int negated;
    const char *centre, *basis;
    Py_ssize_t centre_bytes, basis_bytes;
    if (!PyArg_ParseTuple(space, "O&pIy#y#", to_size, &dim, &l2, &negated, &centre, &centre_bytes, &basis,
                          &basis_bytes))
        return 0;
    if (dim < 1 || dim > MAX_DIM) return refuse("dim is out of range");
    size_t row_bytes = dim * sizeof(float), width = basis_bytes ? (size_t)basis_bytes / row_bytes : dim;
    if ((centre_bytes && (size_t)centre_bytes != row_bytes) || width < 1 || width > dim)
        return refuse("the centre or the basis has the wrong size");
    *(Layout *)layout = make_layout(dim, l2, negated, centre_bytes ? (const float *)centre : NULL,
                                    basis_bytes ? (const float *)basis : NULL, width);
    return 1;
}

static int to_kernel(PyObject *name, void *chosen) {
    const Kernel *kernel;
    for (size_t place = 0; PyUnicode_Check(name) && (kernel = supported_kernel(place)); place++)
        if (!PyUnicode_CompareWithASCIIString(name, kernel->name)) {
            *(const Kernel **)chosen = kernel;
            return 1;
        }
    return refuse("no such kernel runs here");
}

static void release(Py_buffer *views, size_t count) {
    for (size_t i = 0; i < count; i++) PyBuffer_Release(&views[i]);
}

static PyObject *py_kernels(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    PyObject *names = PyList_New(0);
    const Kernel *kernel;
    for (size_t place = 0; names && (kernel = supported_kernel(place)); place++) {
        PyObject *name = PyUnicode_FromString(kernel->name);
        if (!name || PyList_Append(names, name) < 0) Py_CLEAR(names);
        Py_XDECREF(name);
    }
    return names;
}

static PyObject *py_checks(PyObject *Py_UNUSED(module), PyObject *args) {
    enum { ROWS, KEYS, CHECKS, VIEWS };
    Py_buffer views[VIEWS];
    if (!PyArg_ParseTuple(args, "y*y*w*", &views[ROWS], &views[KEYS], &views[CHECKS])) return NULL;
    size_t dim = (size_t)views[KEYS].len / sizeof(uint32_t),
           count = (size_t)views[CHECKS].len / sizeof(uint32_t);
    int fits = holds(&views[KEYS], 1, sizeof(uint32_t)) && holds(&views[ROWS], count, dim * sizeof(uint32_t));
    if (fits) {
        const Kernel *kernel = supported_kernel(0);
        uint32_t *checks = views[CHECKS].buf;
        Py_BEGIN_ALLOW_THREADS
        for (size_t i = 0; i < count; i++)
            checks[i] = kernel->check((const uint32_t *)views[ROWS].buf + i * dim, views[KEYS].buf, dim);
        Py_END_ALLOW_THREADS
    }
    release(views, VIEWS);
    return fits ? Py_NewRef(Py_None) : NULL;
}

static PyObject *py_block_bytes(PyObject *Py_UNUSED(module), PyObject *args) {
    Layout layout;
    if (!PyArg_ParseTuple(args, "O&", to_layout, &layout)) return NULL;
    return Py_BuildValue("nn", (Py_ssize_t)layout.block_bytes, (Py_ssize_t)(BLOCK_ROWS * layout.fine_bytes));
}

static PyObject *py_sketch(PyObject *Py_UNUSED(module), PyObject *args) {
    enum { CENTRED, ROTATED, COARSE, FINE, VIEWS };
    Py_buffer views[VIEWS];
    Layout layout;
    size_t start;
    if (!PyArg_ParseTuple(args, "O&y*y*O&w*w*", to_layout, &layout, &views[CENTRED], &views[ROTATED], to_size,
                          &start, &views[COARSE], &views[FINE]))
        return NULL;
    size_t count = (size_t)views[CENTRED].len / (layout.dim * sizeof(float)), stop = start + count;
    uint8_t *fine = views[FINE].len ? views[FINE].buf : NULL;
    int fits = holds(&views[ROTATED], count, layout.width * sizeof(float)) &&
               holds(&views[COARSE], rounded_up(stop, BLOCK_ROWS) / BLOCK_ROWS, layout.block_bytes) &&
               (!fine || holds(&views[FINE], stop, layout.fine_bytes));
    if (fits) {
        Py_BEGIN_ALLOW_THREADS
        sketch_rows(&layout, views[CENTRED].buf, views[ROTATED].buf, start, stop, views[COARSE].buf, fine);
        Py_END_ALLOW_THREADS
    }
    release(views, VIEWS);
    return fits ? Py_NewRef(Py_None) : NULL;
}

static PyObject *list_matches(const Match *matches, size_t count) {
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        const Match *match = &matches[i];
        PyObject *item =
            Py_BuildValue("ndO", (Py_ssize_t)match->index, match->score, match->exact ? Py_True : Py_False);
        if (!item || PyList_SetItem(list, (Py_ssize_t)i, item) < 0) Py_CLEAR(list);
    }
    return list;
}

static PyObject *run_search(const Search *request) {
    Match *matches = calloc(request->top_k, request->query_count * sizeof *matches);
    size_t *found = calloc(request->query_count, sizeof *found);
    Outcome outcome = {.status = NO_MEMORY};
    if (matches && found) {
        Py_BEGIN_ALLOW_THREADS
        outcome = search(request, matches, found);
        Py_END_ALLOW_THREADS
    }
    PyObject *lists =
        outcome.status == NO_MEMORY ? PyErr_NoMemory() : PyList_New((Py_ssize_t)request->query_count);
    for (size_t q = 0; lists && q < request->query_count; q++) {
        PyObject *list = list_matches(matches + q * request->top_k, found[q]);
        if (!list || PyList_SetItem(lists, (Py_ssize_t)q, list) < 0) Py_CLEAR(lists);
    }
    free(found);
    free(matches);
    if (!lists) return NULL;
    return Py_BuildValue("NKKL", lists, (unsigned long long)outcome.fine, (unsigned long long)outcome.scored,
                         outcome.status == BAD_ROW ? (long long)outcome.bad_row : -1LL);
}

/* Holds a segment's buffer, which must have room for `count` items, if it needs any. */
static int hold(PyObject *buffers, size_t number, size_t count, size_t bytes_each, Py_buffer *view) {
    if (!count) return 1;
    PyObject *buffer = PyTuple_GetItem(buffers, (Py_ssize_t)number);
    return buffer && !PyObject_GetBuffer(buffer, view, PyBUF_SIMPLE) && holds(view, count, bytes_each);
}

static PyObject *search_segments(Search *request, size_t on_disk, PyObject *rows, PyObject *coarse,
                                 PyObject *fine) {
    const Layout *layout = &request->layout;
    size_t each = request->segment_rows, count = rounded_up(request->count, each) / each;
    Py_buffer *views = calloc(3 * count, sizeof *views);
    Segment *segments = calloc(count, sizeof *segments);
    int ready = views && segments;
    if (!ready) PyErr_NoMemory();
    for (size_t number = 0; ready && number < count; number++) {
        size_t first = number * each, resident = number < on_disk ? 0 : smaller(each, request->count - first);
        size_t sketched = request->sketched > first ? smaller(each, request->sketched - first) : 0;
        Py_buffer *view = &views[3 * number];
        ready = hold(rows, number - on_disk, resident, layout->dim * sizeof(float), view) &&
                hold(coarse, number, sketched / BLOCK_ROWS, layout->block_bytes, view + 1) &&
                hold(fine, number, PyTuple_Size(fine) ? sketched : 0, layout->fine_bytes, view + 2);
        segments[number] = (Segment){view[0].buf, view[1].buf, view[2].buf};
    }
    request->segments = segments;
    PyObject *result = ready ? run_search(request) : NULL;
    if (views) release(views, 3 * count);
    free(segments);
    free(views);
    return result;
}

static int is_sound(const Search *request) {
    size_t each = request->segment_rows;
    if (!request->count || !request->query_count || !request->top_k || request->part >= request->parts)
        return refuse("there is nothing to search");
    if (request->count > UINT32_MAX || each < BLOCK_ROWS || each & (each - 1) ||
        request->sketched > request->count || request->sketched % BLOCK_ROWS)
        return refuse("the counts of rows do not fit together");
    return 1;
}

static PyObject *py_search(PyObject *Py_UNUSED(module), PyObject *args) {
    enum { CHECKS, KEYS, DELETED, QUERIES, ALLOWED, VIEWS };
    Py_buffer views[VIEWS];
    Search request = {0};
    PyObject *rows, *coarse, *fine, *result = NULL;
    size_t on_disk;
    int promote_exact;
    if (!PyArg_ParseTuple(args,
                          "O&O&"
                          "O&O&O&iO!y*y*y*"
                          "O&O!O!"
                          "y*O&z*p"
                          "O&O&",
                          to_kernel, &request.kernel, to_layout, &request.layout, /* Then the table, */
                          to_size, &request.count, to_size, &request.segment_rows, to_size, &on_disk,
                          &request.file, &PyTuple_Type, &rows, &views[CHECKS], &views[KEYS], &views[DELETED],
                          /* the sketch, */
                          to_size, &request.sketched, &PyTuple_Type, &coarse, &PyTuple_Type, &fine,
                          /* the request, */
                          &views[QUERIES], to_size, &request.top_k, &views[ALLOWED], &promote_exact,
                          /* and this thread's share. */
                          to_size, &request.part, to_size, &request.parts))
        return NULL;
    request.checks = views[CHECKS].buf;
    request.keys = views[KEYS].buf;
    request.deleted = views[DELETED].buf;
    request.deleted_blocks = (size_t)views[DELETED].len / 2;
    request.queries = views[QUERIES].buf;
    request.query_count = (size_t)views[QUERIES].len / (request.layout.dim * sizeof(float));
    request.allowed = views[ALLOWED].buf;
    request.promote_exact = promote_exact;
    if (is_sound(&request) && holds(&views[CHECKS], request.count, sizeof(uint32_t)) &&
        holds(&views[KEYS], request.layout.dim, sizeof(uint32_t)) &&
        (!request.allowed || holds(&views[ALLOWED], rounded_up(request.count, BLOCK_ROWS) / BLOCK_ROWS, 2)))
        result = search_segments(&request, on_disk, rows, coarse, fine);
    release(views, VIEWS);
    return result;
}

static PyObject *py_bounds(PyObject *Py_UNUSED(module), PyObject *args) {
    enum { CHOSEN, CODES, BOUNDS, VIEWS };
    Py_buffer views[VIEWS];
    const Kernel *kernel;
    PyObject *parts;
    RowProbe probe;
    if (!PyArg_ParseTuple(args, "O&O!z*y*dddw*", to_kernel, &kernel, &PyTuple_Type, &parts, &views[CHOSEN],
                          &views[CODES], &probe.step, &probe.norm, &probe.slack, &views[BOUNDS]))
        return NULL;
    probe.codes = views[CODES].buf;
    probe.width = (size_t)views[CODES].len / sizeof(int16_t) / FINE_STEP * FINE_STEP;
    size_t part_count = (size_t)PyTuple_Size(parts), bytes = sizeof(RowHeader) + probe.width, rows = 0;
    const size_t *chosen = views[CHOSEN].buf, chosen_count = (size_t)views[CHOSEN].len / sizeof *chosen;
    Py_buffer *held = calloc(part_count + 1, sizeof *held);
    int fits = held || PyErr_NoMemory();
    for (size_t i = 0; fits && i < part_count; rows += (size_t)held[i++].len / bytes)
        fits = hold(parts, i, 1, bytes, &held[i]);
    if ((fits = fits && holds(&views[BOUNDS], chosen ? chosen_count : rows, sizeof(double)))) {
        Py_BEGIN_ALLOW_THREADS
        for (size_t i = 0, first = 0, done = 0; i < part_count; first += (size_t)held[i++].len / bytes)
            done += bound_rows(kernel, &probe, held[i].buf, first, (size_t)held[i].len / bytes,
                               chosen ? chosen + done : NULL, chosen_count - done,
                               (double *)views[BOUNDS].buf + done);
        Py_END_ALLOW_THREADS
    }
    if (held) release(held, part_count);
    free(held);
    release(views, VIEWS);
    return fits ? Py_NewRef(Py_None) : NULL;
}

static PyObject *py_scores(PyObject *Py_UNUSED(module), PyObject *args) {
    enum { ROWS, WEIGHTS, SCORES, VIEWS };
    Py_buffer views[VIEWS];
    const Kernel *kernel;
    if (!PyArg_ParseTuple(args, "O&y*y*w*", to_kernel, &kernel, &views[ROWS], &views[WEIGHTS],
                          &views[SCORES]))
        return NULL;
    size_t dim = (size_t)views[WEIGHTS].len / sizeof(double),
           count = (size_t)views[SCORES].len / sizeof(double);
    int fits = holds(&views[WEIGHTS], 1, sizeof(double)) && holds(&views[ROWS], count, dim * sizeof(float));
    if (fits) {
        Py_BEGIN_ALLOW_THREADS
        score_rows(kernel, dim, views[ROWS].buf, count, views[WEIGHTS].buf, views[SCORES].buf);
        Py_END_ALLOW_THREADS
    }
    release(views, VIEWS);
    return fits ? Py_NewRef(Py_None) : NULL;
}

static PyObject *py_least_hamming(PyObject *Py_UNUSED(module), PyObject *args) {
    enum { QUERIES, CODES, COUNTS, FEWEST, VIEWS };
    Py_buffer views[VIEWS];
    const Kernel *kernel;
    size_t width;
    if (!PyArg_ParseTuple(args, "O&O&y*y*y*w*", to_kernel, &kernel, to_size, &width, &views[QUERIES],
                          &views[CODES], &views[COUNTS], &views[FEWEST]))
        return NULL;
    const size_t *counts = views[COUNTS].buf, groups = (size_t)views[COUNTS].len / sizeof *counts;
    int fits = (width && width <= MAX_DIM) || refuse("the width is out of range");
    size_t asked = fits ? (size_t)views[QUERIES].len / width : 0;
    for (size_t group = 0, total = 0; fits && group < groups; total += counts[group++])
        fits =
            holds(&views[CODES], counts[group], width) && holds(&views[CODES], total + counts[group], width);
    if ((fits = fits && (!groups || holds(&views[FEWEST], asked, groups * sizeof(int32_t))))) {
        const uint8_t *queries = views[QUERIES].buf, *codes = views[CODES].buf;
        int32_t *fewest = views[FEWEST].buf;
        Py_BEGIN_ALLOW_THREADS
        for (size_t group = 0; group < groups; codes += counts[group++] * width)
            for (size_t q = 0; q < asked; q++)
                fewest[q * groups + group] =
                    kernel->least_hamming(queries + q * width, codes, counts[group], width);
        Py_END_ALLOW_THREADS
    }
    release(views, VIEWS);
    return fits ? Py_NewRef(Py_None) : NULL;
}

static PyMethodDef methods[] = {
    {"kernels", py_kernels, METH_NOARGS, NULL},
    {"checks", py_checks, METH_VARARGS, NULL},
    {"block_bytes", py_block_bytes, METH_VARARGS, NULL},
    {"sketch", py_sketch, METH_VARARGS, NULL},
    {"search", py_search, METH_VARARGS, NULL},
    {"bounds", py_bounds, METH_VARARGS, NULL},
    {"scores", py_scores, METH_VARARGS, NULL},
    {"least_hamming", py_least_hamming, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "core_vault._native",
                                 .m_doc = "interface 3", .m_methods = methods};

PyMODINIT_FUNC PyInit__native(void) { return PyModuleDef_Init(&definition); }
