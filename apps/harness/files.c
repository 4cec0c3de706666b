#include "apps/harness/files.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char magic[] = "\x93NUMPY";
enum { MAGIC_BYTES = sizeof magic - 1, MAX_HEADER_BYTES = 4096, HEADER_ALIGNMENT = 64 };

typedef struct storage {
    bool big_endian, fortran_order;
} storage;

/* The header is a Python dictionary. Returns the text from the value of `key` on, or "". */
static const char *value_of(const char *header, const char *key) {
    const char *at = strstr(header, key);
    if (at) at = strchr(at, ':');
    return at ? at + 1 + strspn(at + 1, " ") : "";
}

static problem parse_type(const char *text, tensor *t, storage *stored) {
    for (int type = 0; type < TYPE_COUNT && strlen(text) > 4; type++) {
        const type_facts facts = facts_of((quench_type)type);
        if (strchr("<>|=", text[1]) && text[2] == facts.kind && text[3] == (char)('0' + facts.size) &&
            text[4] == text[0]) {
            t->type = (quench_type)type;
            stored->big_endian = text[1] == '>';
            return NULL;
        }
    }
    return problem_of("its elements are %.*s; save booleans, integers or floats of up to 64 bits",
                      (int)strcspn(text, ",\n"), text);
}

static problem parse_shape(const char *text, tensor *t) {
    if (*text++ != '(') return "its header has no shape";
    for (t->rank = 0; isdigit((unsigned char)*text); t->rank++) {
        if (t->rank == QUENCH_MAX_RANK) return problem_of("it has more than %d axes", QUENCH_MAX_RANK);
        char *end = NULL;
        t->shape[t->rank] = strtoll(text, &end, 10);
        text = end + strspn(end, "L, ");
    }
    return *text == ')' ? NULL : "its header has a damaged shape";
}

static problem read_header(FILE *file, tensor *t, storage *stored) {
    char start[MAGIC_BYTES + 2] = {0};
    const bool whole = fread(start, sizeof start, 1, file) == 1;
    if (memcmp(start, "PK", 2) == 0) return "it is an .npz archive; save each array by itself with numpy.save";
    if (!whole || memcmp(start, magic, MAGIC_BYTES) != 0) return "it is not a .npy file";

    uint32_t length = 0;
    char header[MAX_HEADER_BYTES + 1] = {0};
    if (fread(&length, start[MAGIC_BYTES] == 1 ? 2 : 4, 1, file) != 1 || length > MAX_HEADER_BYTES ||
        fread(header, length, 1, file) != 1)
        return "its header is cut short or damaged";
    stored->fortran_order = *value_of(header, "fortran_order") == 'T';
    RETURN_IF_PROBLEM(parse_type(value_of(header, "descr"), t, stored));
    return parse_shape(value_of(header, "shape"), t);
}

/* Where the element at `position` in column-major order lies in row-major order. */
static size_t row_major_position(const tensor *t, size_t position) {
    size_t result = 0;
    for (int32_t axis = 0; axis < t->rank; axis++) {
        const size_t extent = (size_t)t->shape[axis];
        result = result * extent + position % extent;
        position /= extent;
    }
    return result;
}

static problem read_elements(FILE *file, const tensor *t, storage stored) {
    const size_t size = facts_of(t->type).size;
    const size_t count = tensor_count(t);
    size_t done = 0;
    if (stored.big_endian || stored.fortran_order) {
        for (char element[8]; done < count && fread(element, size, 1, file) == 1; done++) {
            char *to = (char *)t->data + size * (stored.fortran_order ? row_major_position(t, done) : done);
            for (size_t i = 0; i < size; i++) to[i] = element[stored.big_endian ? size - 1 - i : i];
        }
    } else {
        done = fread(t->data, size, count, file);
    }
    if (done == count && fgetc(file) == EOF) return NULL;
    return problem_of("it is too %s for one array of %s %s", done < count ? "short" : "long", facts_of(t->type).name,
                      text_of_extents(t->shape, t->rank).text);
}

problem read_tensor(const char *path, file_format format, tensor *t) {
    t->data = NULL;
    FILE *file = fopen(path, "rb");
    if (!file) return problem_of("cannot read %s: %s", path, strerror(errno));
    storage stored = {0};
    problem found = format == FORMAT_NPY ? read_header(file, t, &stored) : NULL;
    if (!found) found = tensor_allocate(t);
    if (!found) found = read_elements(file, t, stored);
    fclose(file);
    if (!found) return NULL;
    free(t->data);
    t->data = NULL;
    return problem_of("cannot read %s: %s", path, found);
}

static void write_header(FILE *file, const tensor *t) {
    const type_facts facts = facts_of(t->type);
    char header[512];
    int used = sprintf(header, "{'descr': '<%c%zu', 'fortran_order': False, 'shape': (", facts.kind, facts.size);
    for (int32_t axis = 0; axis < t->rank; axis++) used += sprintf(header + used, "%" PRId64 ",", t->shape[axis]);
    used += sprintf(header + used, ")}");
    const int prefix = MAGIC_BYTES + 4;
    const int length = ((prefix + used) / HEADER_ALIGNMENT + 1) * HEADER_ALIGNMENT - prefix;
    fprintf(file, "%s%c%c%c%c%-*s\n", magic, 1, 0, length % 256, length / 256, length - 1, header);
}

problem write_tensor(const char *path, file_format format, const tensor *t) {
    FILE *file = fopen(path, "wb");
    if (file) {
        if (format == FORMAT_NPY) write_header(file, t);
        fwrite(t->data, 1, tensor_bytes(t), file);
        const bool failed = ferror(file);
        if (fclose(file) == 0 && !failed) return NULL;
    }
    const problem found = problem_of("cannot write %s: %s", path, strerror(errno));
    if (file) remove(path);
    return found;
}

typedef struct output_path {
    char text[PATH_MAX + 32];
} output_path;

static output_path path_of_output(const char *folder, int32_t index, file_format format) {
    output_path path;
    snprintf(path.text, sizeof path.text, "%s/output_%d.%s", folder, index, format == FORMAT_NPY ? "npy" : "bin");
    return path;
}

problem read_output(const char *folder, int32_t index, tensor *t) {
    return read_tensor(path_of_output(folder, index, FORMAT_NPY).text, FORMAT_NPY, t);
}

problem write_outputs(const char *folder, file_format format, const tensor *outputs, int32_t count) {
    if (mkdir(folder, 0777) != 0 && errno != EEXIST)
        return problem_of("cannot make the folder %s: %s", folder, strerror(errno));
    for (int32_t i = 0; i < count; i++)
        RETURN_IF_PROBLEM(write_tensor(path_of_output(folder, i, format).text, format, &outputs[i]));
    return NULL;
}
