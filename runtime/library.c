#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier) */
#include "library.h"

#include "clock.h"
#include "workers.h"

#include <string.h>

static int can_run(const quench_variant *variant) { return quench_cpu_can_run(variant->level); }

/* The best variant that this CPU can run, or else the least demanding one, which still answers questions. */
static const quench_variant *choose_variant(const quench_library *library) {
    const quench_variant *variant = library->variants, *last = variant + library->variant_count - 1;
    while (variant != last && !can_run(variant)) variant++;
    return variant;
}

/* One variant's arithmetic for one set of dimensions. */
typedef struct sizes {
    const quench_model *model;
    const quench_variant *variant;
    int64_t *values;
    int32_t known_extents;
} sizes;

static int32_t first_extent(const sizes *s) { return 1 + s->model->dim_count; }
static int32_t first_image(const sizes *s) { return first_extent(s) + s->variant->extent_count; }
static int32_t first_result(const sizes *s) { return first_image(s) + 1; }
static int32_t value_count(const sizes *s) { return first_result(s) + s->variant->operation_count; }

/* For terms that the limits keep from overflowing. */
static int64_t value_of(const sizes *s, quench_term term) {
    return (int64_t)((uint64_t)term.factor * (uint64_t)s->values[term.value]);
}

/* Computes all values, and checks the limits that the newest extent decides. */
static quench_status update(const sizes *s) {
    const quench_variant *variant = s->variant;
    if (!quench_evaluate(variant->operations, variant->operation_count, s->values, first_result(s))) {
        return QUENCH_BAD_DIMENSION;
    }
    for (int32_t i = 0; i < variant->limit_count; i++) {
        const quench_limit *limit = &variant->limits[i];
        const int64_t value = s->values[limit->value];
        if (limit->extents == s->known_extents && (value < limit->min || value > limit->max)) {
            return QUENCH_BAD_DIMENSION;
        }
    }
    return QUENCH_OK;
}

/* `values` has room for value_count(s). */
static quench_status start(sizes *s, int64_t *values, const int64_t *dims) {
    if (s->model->dim_count > 0 && !dims) return QUENCH_NULL_POINTER;
    s->values = values;
    values[0] = 1;
    for (int32_t i = 0; i < s->model->dim_count; i++) values[1 + i] = dims[i];
    for (int32_t i = first_extent(s); i < first_result(s); i++) values[i] = 0;
    return update(s);
}

/* 0 on overflow. */
static size_t workspace_bytes(const sizes *s, int32_t threads) {
    int64_t tensors = 0, worker = 0, total = 0;
    if (!quench_checked_term(s->variant->tensor_bytes, s->values, &tensors) ||
        !quench_checked_term(s->variant->worker_bytes, s->values, &worker) ||
        __builtin_mul_overflow(worker, threads > 1 ? threads : 1, &total) ||
        __builtin_add_overflow(total, tensors, &total) ||
        __builtin_add_overflow(total, s->variant->spare_bytes, &total)) {
        return 0;
    }
    return (size_t)total;
}

static void write_shapes(const sizes *s, const quench_tensor_info *ports, int32_t count, const quench_term *extents,
                         quench_shape *shapes) {
    for (int32_t i = 0; i < count; i++) {
        for (int32_t axis = 0; axis < QUENCH_MAX_RANK; axis++) {
            shapes[i].extents[axis] = axis < ports[i].rank ? value_of(s, *extents++) : 0;
        }
    }
}

/* Only a tensor without elements may be null. */
static int lacks_data(const sizes *s, const quench_tensor_info *ports, int32_t count, const quench_term *extents,
                      const void *const *data) {
    for (int32_t i = 0; i < count; extents += ports[i++].rank) {
        if (!data) return 1;
        if (data[i]) continue;
        int empty = 0;
        for (int32_t axis = 0; axis < ports[i].rank; axis++) empty |= value_of(s, extents[axis]) == 0;
        if (!empty) return 1;
    }
    return 0;
}

typedef struct memory {
    const void *const *inputs;
    void *const *outputs;
    const uint8_t *constants;
    uint8_t *workspace; /* aligned */
} memory;

static void *address_of(const sizes *s, const memory *m, const quench_location *location) {
    const void *base = m->workspace;
    if (location->space == QUENCH_CONSTANT) base = m->constants;
    if (location->space == QUENCH_INPUT) base = m->inputs[location->port];
    if (location->space == QUENCH_OUTPUT) base = m->outputs[location->port];
    /* Kernels refuse a null pointer even for an empty tensor. */
    return base ? (uint8_t *)base + value_of(s, location->offset) : m->workspace;
}

static quench_status set_extent(sizes *s, const void *count, int64_t bound) {
    int32_t extent = 0;
    memcpy(&extent, count, sizeof extent);
    if (extent < 0 || extent > bound) return QUENCH_BAD_DIMENSION;
    s->values[first_extent(s) + s->known_extents++] = extent;
    return update(s);
}

/* Moves on to the next images of a batch and sets `next` to the loop's first call, unless there are no more. */
static quench_status repeat(const sizes *s, const quench_term *terms, int32_t *next) {
    int64_t *first = &s->values[first_image(s)];
    const int64_t previous = *first;
    *first += value_of(s, terms[1]);
    if (*first < value_of(s, terms[2]))
        *next = (int32_t)value_of(s, terms[0]);
    else
        *first = 0;
    return *first == previous ? QUENCH_OK : update(s);
}

static quench_status run_calls(sizes *s, const memory *m, quench_kernel_context *context, double *step_seconds) {
    const quench_variant *variant = s->variant;

    void *buffers[variant->most_buffers];
    int32_t scalars[variant->most_scalars];
    int64_t began = step_seconds ? quench_nanoseconds() : 0;

    for (int32_t next = 0; next < variant->call_count;) {
        const int32_t step = next++;
        const quench_call *call = &variant->calls[step];
        const quench_location *locations = variant->locations + call->first_buffer;
        const quench_term *terms = variant->scalars + call->first_scalar;
        quench_status status = QUENCH_OK;
        if (call->action == QUENCH_SET_EXTENT) {
            status = set_extent(s, address_of(s, m, locations), value_of(s, *terms));
        } else if (call->action == QUENCH_REPEAT) {
            status = repeat(s, terms, &next);
        } else if (value_of(s, call->elements) == 0) {
            status = QUENCH_OK;
        } else if (call->action == QUENCH_CHECK_TRUE) {
            if (!*(const uint8_t *)address_of(s, m, locations)) status = QUENCH_INDEX_OUT_OF_RANGE;
        } else {
            for (int32_t i = 0; i < call->buffer_count; i++) buffers[i] = address_of(s, m, &locations[i]);
            for (int32_t i = 0; i < call->scalar_count; i++) scalars[i] = (int32_t)value_of(s, terms[i]);
            context->shared_scratch = m->workspace + value_of(s, call->scratch_offset);
            if (call->kernel(context, buffers, scalars) != 0) status = QUENCH_BAD_DIMENSION;
        }
        if (status != QUENCH_OK) return status;

        if (step_seconds) {
            const int64_t ended = quench_nanoseconds();
            step_seconds[step] += 1e-9 * (double)(ended - began);
            began = ended;
        }
    }
    return QUENCH_OK;
}

quench_status quench_run(const quench_library *library, const int64_t *dims, const void *const *inputs,
                         void *const *outputs, quench_shape *shapes, void *workspace, size_t workspace_size,
                         const quench_parallel_for *parallel, double *step_seconds) {
    const quench_model *model = library->model;
    const quench_variant *variant = choose_variant(library);
    if (!can_run(variant)) return QUENCH_UNSUPPORTED_CPU;

    sizes s = {model, variant, NULL, 0};
    int64_t values[value_count(&s)];
    quench_status status = start(&s, values, dims);
    if (status != QUENCH_OK) return status;

    const int32_t threads = parallel ? parallel->threads : 1;
    if (!workspace || (threads > 1 && !parallel->run) ||
        lacks_data(&s, model->inputs, model->input_count, variant->input_extents, inputs) ||
        lacks_data(&s, model->outputs, model->output_count, variant->output_bounds, (const void *const *)outputs)) {
        return QUENCH_NULL_POINTER;
    }
    const size_t needed = workspace_bytes(&s, threads);
    if (needed == 0) return QUENCH_BAD_DIMENSION;
    if (workspace_size < needed) return QUENCH_WORKSPACE_TOO_SMALL;

    uint8_t *aligned = (uint8_t *)workspace + -(uintptr_t)workspace % QUENCH_ALIGNMENT;
    const memory m = {inputs, outputs, library->constants, aligned};
    const quench_workers workers = {threads > 1 ? parallel : NULL, aligned + value_of(&s, variant->tensor_bytes),
                                    value_of(&s, variant->worker_bytes)};
    quench_kernel_context context = {NULL, quench_worker_scratch(&workers, 0), &workers};
    status = run_calls(&s, &m, &context, step_seconds);
    if (status == QUENCH_OK && shapes) {
        write_shapes(&s, model->outputs, model->output_count, variant->output_extents, shapes);
    }
    return status;
}

size_t quench_workspace_size(const quench_library *library, const int64_t *dims, int32_t threads) {
    sizes s = {library->model, choose_variant(library), NULL, 0};
    int64_t values[value_count(&s)];
    return start(&s, values, dims) == QUENCH_OK ? workspace_bytes(&s, threads) : 0;
}

static quench_status port_shapes(const quench_library *library, const int64_t *dims, quench_space space,
                                 quench_shape *shapes) {
    const quench_model *model = library->model;
    sizes s = {model, choose_variant(library), NULL, 0};
    int64_t values[value_count(&s)];
    const quench_status status = start(&s, values, dims);
    if (status != QUENCH_OK) return status;

    const int32_t count = space == QUENCH_INPUT ? model->input_count : model->output_count;
    if (count > 0 && !shapes) return QUENCH_NULL_POINTER;
    if (space == QUENCH_INPUT) write_shapes(&s, model->inputs, count, s.variant->input_extents, shapes);
    if (space == QUENCH_OUTPUT) write_shapes(&s, model->outputs, count, s.variant->output_bounds, shapes);
    return QUENCH_OK;
}

quench_status quench_input_shapes(const quench_library *library, const int64_t *dims, quench_shape *shapes) {
    return port_shapes(library, dims, QUENCH_INPUT, shapes);
}

quench_status quench_output_bounds(const quench_library *library, const int64_t *dims, quench_shape *shapes) {
    return port_shapes(library, dims, QUENCH_OUTPUT, shapes);
}

const char *quench_target(const quench_library *library) {
    const quench_variant *variant = choose_variant(library);
    return can_run(variant) ? variant->target : NULL;
}

const quench_step_info *quench_steps(const quench_library *library, int32_t *count) {
    const quench_variant *variant = choose_variant(library);
    if (count) *count = variant->call_count;
    return variant->steps;
}

const char *quench_status_message(quench_status status) {
    switch (status) {
    case QUENCH_OK: return "ok";
    case QUENCH_NULL_POINTER: return "null pointer";
    case QUENCH_BAD_DIMENSION: return "bad dimension";
    case QUENCH_WORKSPACE_TOO_SMALL: return "workspace too small";
    case QUENCH_INDEX_OUT_OF_RANGE: return "index out of range";
    case QUENCH_UNSUPPORTED_CPU: return "this CPU lacks the instructions that the model was compiled for";
    }
    return "unknown status";
}
