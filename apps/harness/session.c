#include "apps/harness/session.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { UNKNOWN = -1 };

static problem match_input(const quench_model *model, const quench_tensor_info *info, const tensor *t, int64_t *dims) {
    bool fits = t->type == info->type && t->rank == info->rank;
    for (int32_t axis = 0; fits && axis < t->rank; axis++)
        fits = info->shape[axis] < 0 || info->shape[axis] == t->shape[axis];
    if (!fits)
        return problem_of("input '%s' is %s %s, but the model takes %s %s", info->name, facts_of(t->type).name,
                          text_of_extents(t->shape, t->rank).text, facts_of(info->type).name,
                          text_of_declared_shape(info, model->dims).text);

    for (int32_t axis = 0; axis < t->rank; axis++) {
        const int32_t d = info->free_dim[axis];
        if (d < 0) continue;
        const quench_dim_info *dim = &model->dims[d];
        const int64_t extent = t->shape[axis];
        if (extent < dim->min || extent > dim->max)
            return problem_of("input '%s' makes dimension '%s' %" PRId64 ", outside its range %" PRId64 "..%" PRId64,
                              info->name, dim->name, extent, dim->min, dim->max);
        if (dims[d] != UNKNOWN && dims[d] != extent)
            return problem_of("input '%s' makes dimension '%s' %" PRId64 ", but an earlier axis made it %" PRId64,
                              info->name, dim->name, extent, dims[d]);
        dims[d] = extent;
    }
    return NULL;
}

problem match_inputs(const quench_model *model, const tensor *inputs, int64_t *dims) {
    for (int32_t d = 0; d < model->dim_count; d++) dims[d] = UNKNOWN;
    for (int32_t i = 0; inputs && i < model->input_count; i++)
        RETURN_IF_PROBLEM(match_input(model, &model->inputs[i], &inputs[i], dims));
    for (int32_t d = 0; d < model->dim_count; d++) {
        const quench_dim_info *dim = &model->dims[d];
        if (dims[d] != UNKNOWN) continue;
        if (inputs && dim->min < dim->max)
            return problem_of("no input shows dimension '%s'; give it with --dim", dim->name);
        dims[d] = dim->typical;
    }
    return NULL;
}

problem check_input_count(const quench_model *model, int32_t count) {
    if (count == model->input_count) return NULL;
    problem found =
        problem_of("the model takes %d input%s, not %d", model->input_count, model->input_count == 1 ? "" : "s", count);
    for (int32_t i = 0; i < model->input_count; i++)
        found = problem_of("%s%s '%s'", found, i ? "," : ":", model->inputs[i].name);
    return found;
}

static problem problem_of_status(const session *s, quench_status status) {
    if (status == QUENCH_OK) return NULL;
    problem found = problem_of("the model cannot run: %s", s->model->status_message(status));
    for (int32_t d = 0; status == QUENCH_BAD_DIMENSION && d < s->model->dim_count; d++)
        found = problem_of("%s%s %s = %" PRId64, found, d ? "," : ", with", s->model->dims[d].name, s->dims[d]);
    return found;
}

tensor typical_input(const quench_model *model, int32_t index) {
    const quench_tensor_info *info = &model->inputs[index];
    tensor t = {.type = info->type, .rank = info->rank};
    for (int32_t axis = 0; axis < t.rank; axis++)
        t.shape[axis] = info->free_dim[axis] < 0 ? info->shape[axis] : model->dims[info->free_dim[axis]].typical;
    return t;
}

static problem prepare_inputs(session *s, const tensor *inputs) {
    for (int32_t i = 0; i < s->model->input_count; i++) {
        tensor *t = &s->inputs[i];
        *t = inputs ? inputs[i] : typical_input(s->model, i);
        t->data = NULL;
        RETURN_IF_PROBLEM(tensor_allocate(t));
        s->input_data[i] = t->data;
        if (!inputs)
            tensor_fill_for_timing(t);
        else if (tensor_bytes(t) > 0)
            memcpy(t->data, inputs[i].data, tensor_bytes(t));
    }
    return NULL;
}

static void take_output_shapes(session *s) {
    for (int32_t i = 0; i < s->model->output_count; i++)
        memcpy(s->outputs[i].shape, s->output_shapes[i].extents, sizeof s->outputs[i].shape);
}

static problem prepare_outputs(session *s) {
    RETURN_IF_PROBLEM(problem_of_status(s, s->model->output_bounds(s->dims, s->output_shapes)));
    take_output_shapes(s);
    for (int32_t i = 0; i < s->model->output_count; i++) {
        s->outputs[i].type = s->model->outputs[i].type;
        s->outputs[i].rank = s->model->outputs[i].rank;
        RETURN_IF_PROBLEM(tensor_allocate(&s->outputs[i]));
        s->output_data[i] = s->outputs[i].data;
    }
    return NULL;
}

problem session_open(session *s, const quench_model *model, const tensor *inputs, int32_t threads) {
    /* One more of each, since calloc may answer a count of 0 with null. */
    const size_t input_slots = (size_t)model->input_count + 1;
    const size_t output_slots = (size_t)model->output_count + 1;
    *s = (session){
        .model = model,
        .dims = calloc((size_t)model->dim_count + 1, sizeof(int64_t)),
        .inputs = calloc(input_slots, sizeof(tensor)),
        .outputs = calloc(output_slots, sizeof(tensor)),
        .input_data = (void **)calloc(input_slots, sizeof(void *)),
        .output_data = (void **)calloc(output_slots, sizeof(void *)),
        .output_shapes = calloc(output_slots, sizeof(quench_shape)),
    };
    if (!s->dims || !s->inputs || !s->outputs || !s->input_data || !s->output_data || !s->output_shapes)
        return "out of memory";
    if (!model->target()) return problem_of_status(s, QUENCH_UNSUPPORTED_CPU);

    RETURN_IF_PROBLEM(match_inputs(model, inputs, s->dims));
    RETURN_IF_PROBLEM(prepare_outputs(s));
    RETURN_IF_PROBLEM(prepare_inputs(s, inputs));
    s->workspace_size = model->workspace_size(s->dims, threads);
    RETURN_IF_PROBLEM(allocate(s->workspace_size, &s->workspace));
    if (threads == 1) return NULL;
    s->pool = model->pool_create(threads);
    return s->pool ? NULL : problem_of("cannot start %d threads", threads);
}

problem session_call(session *s, double *step_seconds) {
    const quench_status status =
        s->model->run(s->dims, (const void *const *)s->input_data, s->output_data, s->output_shapes, s->workspace,
                      s->workspace_size, s->pool, step_seconds);
    if (status == QUENCH_OK) take_output_shapes(s);
    return problem_of_status(s, status);
}

void session_close(session *s) {
    if (s->pool) s->model->pool_destroy(s->pool);
    for (int32_t i = 0; s->inputs && i < s->model->input_count; i++) free(s->inputs[i].data);
    for (int32_t i = 0; s->outputs && i < s->model->output_count; i++) free(s->outputs[i].data);
    free(s->dims);
    free(s->inputs);
    free(s->outputs);
    free((void *)s->input_data);
    free((void *)s->output_data);
    free(s->output_shapes);
    free(s->workspace);
    *s = (session){0};
}

void session_print_outputs(const session *s) {
    enum { SHOWN = 6 };
    for (int32_t i = 0; i < s->model->output_count; i++) {
        const tensor *t = &s->outputs[i];
        const type_facts facts = facts_of(t->type);
        printf("%s: %s %s ", s->model->outputs[i].name, facts.name, text_of_extents(t->shape, t->rank).text);
        for (size_t k = 0; k < SHOWN && k < tensor_count(t); k++)
            printf(" %.*Lg", facts.kind == 'f' ? 6 : 20, tensor_element(t, k));
        puts(tensor_count(t) > SHOWN ? " ..." : "");
    }
}
