/* Running sums or products along the middle axis of [outer, length, inner].
   Buffers: input, output.
   Scalars: outer, length, inner, exclusive, reverse, multiply, type (0 float32, 1 float64, 2 int64). */
#include "runtime/kernel.h"
#include "runtime/routines/unaligned.h"

#include <stddef.h>

enum { RUN = 8 }; /* the C compiler makes vectors only of a fixed count of sums, which cannot overlap their terms */

#define DEFINE_ACCUMULATE(name, T)                                                                                     \
    static void name##_run(T sums[restrict], const T before[restrict], const T terms[restrict]) {                      \
        _Pragma("GCC unroll 8") for (int i = 0; i < RUN; i++) sums[i] = before[i] + terms[i];                          \
    }                                                                                                                  \
    static void name(const T input[], T output[], const int32_t *scalars) {                                            \
        const ptrdiff_t outer = scalars[0], length = scalars[1], inner = scalars[2];                                   \
        const int exclusive = scalars[3], reverse = scalars[4], multiply = scalars[5];                                 \
        const ptrdiff_t step = reverse ? -inner : inner, lag = exclusive ? step : 0;                                   \
        for (ptrdiff_t block = 0; block < outer && length > 0 && inner > 0; block++) {                                 \
            ptrdiff_t row = (block * length + (reverse ? length - 1 : 0)) * inner;                                     \
            for (ptrdiff_t i = row; i < row + inner; i++) output[i] = exclusive ? (T)multiply : input[i];              \
            T total = output[row]; /* a lone chain stays in a register */                                              \
            for (ptrdiff_t done = 1; done < length && inner == 1; done++) {                                            \
                row += step;                                                                                           \
                output[row] = total = multiply ? total * input[row - lag] : total + input[row - lag];                  \
            }                                                                                                          \
            for (ptrdiff_t done = 1; done < length && inner > 1; done++) {                                             \
                row += step;                                                                                           \
                ptrdiff_t i = row;                                                                                     \
                for (; !multiply && i + RUN <= row + inner; i += RUN) {                                                \
                    name##_run(output + i, output + i - step, input + i - lag);                                        \
                }                                                                                                      \
                for (; i < row + inner; i++) {                                                                         \
                    output[i] = multiply ? output[i - step] * input[i - lag] : output[i - step] + input[i - lag];      \
                }                                                                                                      \
            }                                                                                                          \
        }                                                                                                              \
    }

DEFINE_ACCUMULATE(accumulate_float, unaligned_float)
DEFINE_ACCUMULATE(accumulate_double, unaligned_double)
DEFINE_ACCUMULATE(accumulate_integer, unaligned_uint64) /* unsigned, so that it wraps */

int quench_routine_cumulative(quench_kernel_context *context, void *const *buffers, const int32_t *scalars) {
    (void)context;
    switch (scalars[6]) {
    case 0: accumulate_float(buffers[0], buffers[1], scalars); break;
    case 1: accumulate_double(buffers[0], buffers[1], scalars); break;
    default: accumulate_integer(buffers[0], buffers[1], scalars); break;
    }
    return 0;
}
