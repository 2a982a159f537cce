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

static int to_layout(PyObject *space, void *layout) {
    size_t dim;
    int l2;
    unsigned int negated;
    if (!PyArg_ParseTuple(space, "O&pI", to_size, &dim, &l2, &negated)) return 0;
    if (dim < 1 || dim > MAX_DIM) return refuse("dim is out of range");
    *(Layout *)layout = make_layout(dim, l2, negated);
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

static int holds_rows(const Layout *layout, const Py_buffer *rows, const Py_buffer *sketch, size_t count) {
    if ((size_t)rows->len / (layout->dim * sizeof(float)) < count ||
        (size_t)sketch->len / layout->block_bytes * BLOCK_ROWS < count)
        return refuse("a segment is too small");
    return 1;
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

static PyObject *py_sketch_bytes(PyObject *Py_UNUSED(module), PyObject *args) {
    Layout layout;
    size_t count;
    if (!PyArg_ParseTuple(args, "O&O&", to_layout, &layout, to_size, &count)) return NULL;
    return PyLong_FromSize_t((count + BLOCK_ROWS - 1) / BLOCK_ROWS * layout.block_bytes);
}

static PyObject *py_sketch(PyObject *Py_UNUSED(module), PyObject *args) {
    Layout layout;
    Py_buffer rows, sketch;
    size_t start, stop;
    if (!PyArg_ParseTuple(args, "O&y*w*O&O&", to_layout, &layout, &rows, &sketch, to_size, &start, to_size,
                          &stop))
        return NULL;
    int fits = holds_rows(&layout, &rows, &sketch, stop);
    if (fits) {
        Py_BEGIN_ALLOW_THREADS
        sketch_rows(&layout, rows.buf, sketch.buf, start, stop);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&rows);
    PyBuffer_Release(&sketch);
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
    int64_t scored = -1;
    if (matches && found) {
        Py_BEGIN_ALLOW_THREADS
        scored = search(request, matches, found);
        Py_END_ALLOW_THREADS
    }
    PyObject *lists = scored < 0 ? PyErr_NoMemory() : PyList_New((Py_ssize_t)request->query_count);
    for (size_t q = 0; lists && q < request->query_count; q++) {
        PyObject *list = list_matches(matches + q * request->top_k, found[q]);
        if (!list || PyList_SetItem(lists, (Py_ssize_t)q, list) < 0) Py_CLEAR(lists);
    }
    free(found);
    free(matches);
    return lists ? Py_BuildValue("NL", lists, (long long)scored) : NULL;
}

/* Holds the buffers of the (rows, sketch) pairs for the length of the search. */
static PyObject *search_segments(Search *request, PyObject *pairs) {
    size_t count = (size_t)PyTuple_Size(pairs), held = 0;
    Py_buffer *views = calloc(2 * count + 1, sizeof *views);
    Segment *segments = calloc(count + 1, sizeof *segments);
    int ready = views && segments;
    if (!ready) PyErr_NoMemory();
    for (size_t left = request->count; ready && left; held++) {
        Py_buffer *rows = &views[2 * held], *sketch = rows + 1;
        PyObject *pair = PyTuple_GetItem(pairs, (Py_ssize_t)held);
        if (!(ready = pair && PyArg_ParseTuple(pair, "y*y*", rows, sketch))) break;
        /* Every segment but the last is full, and holds a power of two. */
        size_t room = (size_t)rows->len / (request->layout.dim * sizeof(float));
        while (!held && request->segment_rows < room) request->segment_rows *= 2;
        size_t used = smaller(left, request->segment_rows);
        ready = holds_rows(&request->layout, rows, sketch, used);
        segments[held] = (Segment){rows->buf, sketch->buf};
        left -= used;
    }
    request->segments = segments;
    PyObject *result = ready ? run_search(request) : NULL;
    for (size_t i = 0; i < 2 * held; i++) PyBuffer_Release(&views[i]);
    free(segments);
    free(views);
    return result;
}

static PyObject *py_search(PyObject *Py_UNUSED(module), PyObject *args) {
    Search request = {.segment_rows = BLOCK_ROWS};
    PyObject *pairs, *result = NULL;
    Py_buffer queries, allowed;
    int promote_exact;
    if (!PyArg_ParseTuple(args, "O&O&O!O&y*O&z*pO&O&", to_kernel, &request.kernel, to_layout, &request.layout,
                          &PyTuple_Type, &pairs, to_size, &request.count, &queries, to_size, &request.top_k,
                          &allowed, &promote_exact, to_size, &request.part, to_size, &request.parts))
        return NULL;
    request.queries = queries.buf;
    request.query_count = (size_t)queries.len / (request.layout.dim * sizeof(float));
    request.allowed = allowed.buf;
    request.promote_exact = promote_exact;
    if (!request.count || !request.query_count || !request.top_k || request.part >= request.parts)
        refuse("there is nothing to search");
    else if (allowed.buf && (size_t)allowed.len * 8 < request.count)
        refuse("the mask is too short");
    else
        result = search_segments(&request, pairs);
    PyBuffer_Release(&queries);
    PyBuffer_Release(&allowed);
    return result;
}

static PyMethodDef methods[] = {
    {"kernels", py_kernels, METH_NOARGS, NULL},
    {"sketch_bytes", py_sketch_bytes, METH_VARARGS, NULL},
    {"sketch", py_sketch, METH_VARARGS, NULL},
    {"search", py_search, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "core_vault._native", .m_methods = methods};

PyMODINIT_FUNC PyInit__native(void) { return PyModuleDef_Init(&definition); }
