#include "apps/harness/tensor.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

type_facts facts_of(quench_type type) {
    static const type_facts facts[TYPE_COUNT] = {
        {"bool", 'b', 1},  {"uint8", 'u', 1},   {"int8", 'i', 1},    {"uint16", 'u', 2},
        {"int16", 'i', 2}, {"uint32", 'u', 4},  {"int32", 'i', 4},   {"uint64", 'u', 8},
        {"int64", 'i', 8}, {"float16", 'f', 2}, {"float32", 'f', 4}, {"float64", 'f', 8},
    };
    return facts[type];
}

problem allocate(size_t bytes, void **memory) {
    enum { CACHE_LINE = 64 };
    if (posix_memalign(memory, CACHE_LINE, bytes ? bytes : 1) == 0) return NULL;
    *memory = NULL;
    return problem_of("out of memory: %zu bytes are needed", bytes);
}

problem tensor_allocate(tensor *t) {
    double count = 1;
    for (int32_t axis = 0; axis < t->rank; axis++) count *= (double)t->shape[axis];
    if (count > INT32_MAX)
        return problem_of("a tensor of shape %s has more than %d elements", text_of_extents(t->shape, t->rank).text,
                          INT32_MAX);
    return allocate(tensor_bytes(t), &t->data);
}

size_t tensor_count(const tensor *t) {
    size_t count = 1;
    for (int32_t axis = 0; axis < t->rank; axis++) count *= (size_t)t->shape[axis];
    return count;
}

size_t tensor_bytes(const tensor *t) { return tensor_count(t) * facts_of(t->type).size; }

static float decode_float16(uint16_t bits) {
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    float magnitude = ldexpf((float)(1024 + fraction), exponent - 25);
    if (exponent == 0) magnitude = ldexpf((float)fraction, -24);
    if (exponent == 31) magnitude = fraction ? NAN : INFINITY;
    return bits >> 15 ? -magnitude : magnitude;
}

long double tensor_element(const tensor *t, size_t index) {
    switch (t->type) {
    case QUENCH_BOOL:
    case QUENCH_UINT8: return ((const uint8_t *)t->data)[index];
    case QUENCH_INT8: return ((const int8_t *)t->data)[index];
    case QUENCH_UINT16: return ((const uint16_t *)t->data)[index];
    case QUENCH_INT16: return ((const int16_t *)t->data)[index];
    case QUENCH_UINT32: return ((const uint32_t *)t->data)[index];
    case QUENCH_INT32: return ((const int32_t *)t->data)[index];
    case QUENCH_UINT64: return ((const uint64_t *)t->data)[index];
    case QUENCH_INT64: return ((const int64_t *)t->data)[index];
    case QUENCH_FLOAT16: return decode_float16(((const uint16_t *)t->data)[index]);
    case QUENCH_FLOAT32: return ((const float *)t->data)[index];
    case QUENCH_FLOAT64: break;
    }
    return ((const double *)t->data)[index];
}

void tensor_conform(tensor *t, const quench_tensor_info *wanted) {
    if (t->type == QUENCH_FLOAT64 && wanted->type == QUENCH_FLOAT32) {
        for (size_t i = 0, count = tensor_count(t); i < count; i++) {
            const float narrow = (float)tensor_element(t, i);
            memcpy((char *)t->data + i * sizeof narrow, &narrow, sizeof narrow);
        }
        t->type = QUENCH_FLOAT32;
    }
    if (t->rank + 1 == wanted->rank && (wanted->shape[0] == 1 || wanted->shape[0] < 0)) {
        memmove(t->shape + 1, t->shape, (size_t)t->rank++ * sizeof *t->shape);
        t->shape[0] = 1;
    }
}

void tensor_fill_for_timing(tensor *t) {
    unsigned short seed[3] = {TIMING_SEED};
    memset(t->data, 0, tensor_bytes(t));
    for (size_t i = 0, count = tensor_count(t); i < count; i++) {
        if (t->type == QUENCH_FLOAT32) ((float *)t->data)[i] = (float)erand48(seed);
        if (t->type == QUENCH_UINT8 || t->type == QUENCH_INT8) ((uint8_t *)t->data)[i] = (uint8_t)nrand48(seed);
    }
}

static shape_text describe(const int64_t *extents, int32_t rank, const int32_t *free_dim, const quench_dim_info *dims) {
    shape_text result = {"["};
    char *end = result.text + 1;
    for (int32_t axis = 0; axis < rank; axis++) {
        const char *comma = axis ? ", " : "";
        if (extents[axis] >= 0)
            end += sprintf(end, "%s%" PRId64, comma, extents[axis]);
        else /* cut short, so that the highest rank fits */
            end += sprintf(end, "%s%.40s", comma, dims && free_dim[axis] >= 0 ? dims[free_dim[axis]].name : "?");
    }
    *end = ']';
    return result;
}

shape_text text_of_extents(const int64_t *extents, int32_t rank) { return describe(extents, rank, NULL, NULL); }

shape_text text_of_declared_shape(const quench_tensor_info *info, const quench_dim_info *dims) {
    return describe(info->shape, info->rank, info->free_dim, dims);
}
