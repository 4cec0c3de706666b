/* Arithmetic on free dimensions. Every size, offset and extent of a run is a multiple of one entry in an array of
   values: the number 1, the free dimensions, the extents found at run time, the first image that a loop is at, and
   then the results of operations. */
#ifndef QUENCH_VALUES_H
#define QUENCH_VALUES_H
#include <stdint.h>

/* factor * values[value]; so a constant has value 0. */
typedef struct quench_term {
    int64_t factor;
    int32_t value;
} quench_term;

typedef enum quench_operator { QUENCH_ADD, QUENCH_MULTIPLY, QUENCH_DIVIDE, QUENCH_MIN, QUENCH_MAX } quench_operator;

typedef struct quench_operation {
    quench_operator op;
    quench_term a, b;
} quench_operation;

/* Returns 0 on overflow. */
static inline int quench_checked_term(quench_term term, const int64_t *values, int64_t *result) {
    return !__builtin_mul_overflow(term.factor, values[term.value], result);
}

/* Stores the result of operation i in values[first + i]. Returns 0 on overflow. Division rounds down, and gives 0
   unless the divisor is positive. */
static inline int quench_evaluate(const quench_operation *operations, int32_t count, int64_t *values, int32_t first) {
    for (int32_t i = 0; i < count; i++) {
        int64_t a = 0, b = 0, *result = &values[first + i];
        if (!quench_checked_term(operations[i].a, values, &a) || !quench_checked_term(operations[i].b, values, &b)) {
            return 0;
        }
        switch (operations[i].op) {
        case QUENCH_ADD:
            if (__builtin_add_overflow(a, b, result)) return 0;
            break;
        case QUENCH_MULTIPLY:
            if (__builtin_mul_overflow(a, b, result)) return 0;
            break;
        case QUENCH_DIVIDE: *result = b > 0 ? a / b - (a % b < 0) : 0; break;
        case QUENCH_MIN: *result = a < b ? a : b; break;
        case QUENCH_MAX: *result = a > b ? a : b; break;
        }
    }
    return 1;
}

#endif
