/* Tensor values in memory. */
#pragma once
#include "apps/harness/problem.h"
#include "runtime/types.h"

/* Dense and row-major. Whoever allocated `data` frees it, with free(). */
typedef struct tensor {
    quench_type type;
    int32_t rank;
    int64_t shape[QUENCH_MAX_RANK];
    void *data;
} tensor;

typedef struct type_facts {
    const char *name; /* NumPy's */
    char kind;        /* NumPy's: 'b', 'u', 'i' or 'f' */
    size_t size;
} type_facts;

enum { TYPE_COUNT = QUENCH_FLOAT64 + 1 };
type_facts facts_of(quench_type type);

/* Aligned to a cache line, and not null for a size of 0. */
problem allocate(size_t bytes, void **memory);

/* Gives `t` room for its type and shape. */
problem tensor_allocate(tensor *t);
size_t tensor_count(const tensor *t);
size_t tensor_bytes(const tensor *t);
/* Exact for every type. */
long double tensor_element(const tensor *t, size_t index);

/* Undoes, in place, the two harmless ways in which a saved input differs from what a model takes: float64 for
   float32, and no batch axis. */
void tensor_conform(tensor *t, const quench_tensor_info *wanted);
/* Repeatable data for timing: noise in bytes and float32, and zeros in other types, which may hold indices. */
void tensor_fill_for_timing(tensor *t);
enum { TIMING_SEED = 1 };

typedef struct shape_text {
    char text[512];
} shape_text;

/* "[1, 3, 224, 224]" */
shape_text text_of_extents(const int64_t *extents, int32_t rank);
/* "[batch, 3, 224, 224]", with "?" for an extent that is computed. */
shape_text text_of_declared_shape(const quench_tensor_info *info, const quench_dim_info *dims);
