/* The types that all generated libraries share. Each generated header holds a copy. */
#ifndef QUENCH_TYPES_H
#define QUENCH_TYPES_H
#include <stddef.h>
#include <stdint.h>

typedef enum quench_status {
    QUENCH_OK = 0,
    QUENCH_NULL_POINTER,
    QUENCH_BAD_DIMENSION,
    QUENCH_WORKSPACE_TOO_SMALL,
    QUENCH_INDEX_OUT_OF_RANGE,
    QUENCH_UNSUPPORTED_CPU
} quench_status;

typedef enum quench_type {
    QUENCH_BOOL, /* one byte, 0 or 1 */
    QUENCH_UINT8,
    QUENCH_INT8,
    QUENCH_UINT16,
    QUENCH_INT16,
    QUENCH_UINT32,
    QUENCH_INT32,
    QUENCH_UINT64,
    QUENCH_INT64,
    QUENCH_FLOAT16,
    QUENCH_FLOAT32,
    QUENCH_FLOAT64
} quench_type;

#define QUENCH_MAX_RANK 10

/* An input or an output. Its elements are dense and row-major. */
typedef struct quench_tensor_info {
    const char *name;
    quench_type type;
    int32_t rank;
    int64_t shape[QUENCH_MAX_RANK];    /* -1 where the extent is not fixed */
    int32_t free_dim[QUENCH_MAX_RANK]; /* the free dimension that an extent equals, or -1 */
    float scale;                       /* 0 unless the tensor is quantized with one constant scale */
    int32_t zero_point;
} quench_tensor_info;

typedef struct quench_dim_info {
    const char *name;
    int64_t min, max, typical;
} quench_dim_info;

typedef struct quench_shape {
    int64_t extents[QUENCH_MAX_RANK];
} quench_shape;

/* `run` calls task(argument, i) once for each i in [0, count), on any threads, and returns when all have finished.
   Tasks never wait for each other, and `count` never exceeds `threads`. */
typedef struct quench_parallel_for {
    void (*run)(void *pool, int32_t count, void (*task)(void *argument, int32_t index), void *argument);
    void *pool;
    int32_t threads;
} quench_parallel_for;

/* One step of a run. */
typedef struct quench_step_info {
    const char *kernel; /* what it computes, and in which shapes */
    const char *nodes;  /* the ONNX nodes in it, one to a line */
} quench_step_info;

/* A model behind untyped arrays, for programs that handle any model. Arrays follow the order of the tables, and
   `dims` may be null if there are no free dimensions. */
typedef struct quench_model {
    const char *name, *model_hash, *quench_version;
    int32_t input_count, output_count, dim_count;
    const quench_tensor_info *inputs, *outputs;
    const quench_dim_info *dims;

    /* The variant that runs on this CPU, or null if none can. */
    const char *(*target)(void);
    const char *(*status_message)(quench_status status);
    /* 0 if the dimensions are bad. */
    size_t (*workspace_size)(const int64_t *dims, int32_t threads);
    /* What each output needs room for: its shape, or its bound where the shape depends on the data. */
    quench_status (*output_bounds)(const int64_t *dims, quench_shape *shapes);
    /* `shapes` receives each output's true shape, and `step_seconds` has each step's time added to it. Both, and
       `parallel`, may be null. */
    quench_status (*run)(const int64_t *dims, const void *const *inputs, void *const *outputs, quench_shape *shapes,
                         void *workspace, size_t workspace_size, const quench_parallel_for *parallel,
                         double *step_seconds);
    /* The steps of the variant that runs on this CPU. */
    const quench_step_info *(*steps)(int32_t *count);
    /* The library's own pool, of `threads` threads counting the caller's. Null if it cannot be started. */
    quench_parallel_for *(*pool_create)(int32_t threads);
    void (*pool_destroy)(quench_parallel_for *pool);
    /* The shape that each input must have. */
    quench_status (*input_shapes)(const int64_t *dims, quench_shape *shapes);
} quench_model;

#endif
