#include "apps/harness/compare.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

tolerance default_tolerance(void) { return (tolerance){.atol = 1e-7, .rtol = 1e-3, .max_rms = INFINITY}; }

static long double distance(long double a, long double b) {
    if (a == b || (isnan(a) && isnan(b))) return 0;
    return isfinite(a) && isfinite(b) ? fabsl(a - b) : INFINITY;
}

static shape_text text_of_position(const tensor *t, size_t position) {
    int64_t index[QUENCH_MAX_RANK] = {0};
    for (int32_t axis = t->rank - 1; axis >= 0; axis--) {
        index[axis] = (int64_t)position % t->shape[axis];
        position /= (size_t)t->shape[axis];
    }
    return text_of_extents(index, t->rank);
}

problem compare_tensors(const char *name, const tensor *actual, const tensor *expected, tolerance allowed) {
    if (actual->type != expected->type || actual->rank != expected->rank ||
        memcmp(actual->shape, expected->shape, (size_t)actual->rank * sizeof *actual->shape) != 0)
        return problem_of("output '%s' is %s %s, expected %s %s", name, facts_of(actual->type).name,
                          text_of_extents(actual->shape, actual->rank).text, facts_of(expected->type).name,
                          text_of_extents(expected->shape, expected->rank).text);

    const bool is_float = facts_of(actual->type).kind == 'f';
    const size_t count = tensor_count(actual);
    size_t wrong = 0;
    size_t worst = 0;
    long double worst_error = 0;
    long double squares = 0;
    for (size_t i = 0; i < count; i++) {
        const long double wanted = tensor_element(expected, i);
        const long double error = distance(tensor_element(actual, i), wanted);
        const long double limit = is_float ? allowed.atol + allowed.rtol * fabsl(wanted) : allowed.max_steps;
        squares += error * error;
        if (error == 0 || (isfinite(error) && error <= limit)) continue;
        wrong++;
        if (error > worst_error) {
            worst_error = error;
            worst = i;
        }
    }

    const long double rms = count ? sqrtl(squares / count) : 0;
    const int digits = is_float ? 9 : 20;
    if (wrong)
        return problem_of("output '%s': %zu of %zu elements are out of tolerance; the worst, at %s, is %.*Lg, "
                          "expected %.*Lg (off by %.3Lg; rms error %.3Lg)",
                          name, wrong, count, text_of_position(actual, worst).text, digits,
                          tensor_element(actual, worst), digits, tensor_element(expected, worst), worst_error, rms);
    if (is_float && rms > allowed.max_rms)
        return problem_of("output '%s': the rms error is %.3Lg, above max_rms %.3g", name, rms, allowed.max_rms);
    return NULL;
}
