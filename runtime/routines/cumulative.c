/* Running sums or products along the middle axis of [outer, length, inner].
   Buffers: input, output.
   Scalars: outer, length, inner, exclusive, reverse, multiply, type (0 float32, 1 float64, 2 int64, 3 int32). */
#include "runtime/kernel.h"
#include "runtime/routines/unaligned.h"

#include <stddef.h>
#include <string.h>

enum { RUN = 8 }; /* the C compiler makes vectors only of a fixed count of sums, which cannot overlap their terms */

#define DEFINE_ACCUMULATE(name, T, OP, identity)                                                                       \
    static void name##_run(T sums[restrict], const T before[restrict], const T terms[restrict]) {                      \
        _Pragma("GCC unroll 8") for (int i = 0; i < RUN; i++) sums[i] = before[i] OP terms[i];                         \
    }                                                                                                                  \
    static void name(const T input[], T output[], const int32_t *scalars) {                                            \
        const ptrdiff_t outer = scalars[0], length = scalars[1], inner = scalars[2];                                   \
        const int exclusive = scalars[3], reverse = scalars[4];                                                        \
        const ptrdiff_t step = reverse ? -inner : inner, lag = exclusive ? step : 0;                                   \
        for (ptrdiff_t block = 0; block < outer && length > 0 && inner > 0; block++) {                                 \
            ptrdiff_t row = (block * length + (reverse ? length - 1 : 0)) * inner;                                     \
            if (inner == 1) { /* a lone chain stays in a register */                                                   \
                T total = output[row] = exclusive ? (identity) : input[row];                                           \
                _Pragma("GCC unroll 4") for (ptrdiff_t done = 1; done < length; done++) {                              \
                    row += step;                                                                                       \
                    output[row] = total = total OP input[row - lag];                                                   \
                }                                                                                                      \
                continue;                                                                                              \
            }                                                                                                          \
            if (!exclusive) memcpy(output + row, input + row, (size_t)inner * sizeof(T));                              \
            for (ptrdiff_t i = row; exclusive && i < row + inner; i++) output[i] = (identity);                         \
            for (ptrdiff_t done = 1; done < length; done++) {                                                          \
                row += step;                                                                                           \
                ptrdiff_t i = row;                                                                                     \
                for (; i + RUN <= row + inner; i += RUN) name##_run(output + i, output + i - step, input + i - lag);   \
                for (; i < row + inner; i++) output[i] = output[i - step] OP input[i - lag];                           \
            }                                                                                                          \
        }                                                                                                              \
    }

#define DEFINE_TOTALS(name, T)                                                                                         \
    DEFINE_ACCUMULATE(name##_sums, T, +, 0)                                                                            \
    DEFINE_ACCUMULATE(name##_products, T, *, 1)

DEFINE_TOTALS(float32, unaligned_float)
DEFINE_TOTALS(float64, unaligned_double)
DEFINE_TOTALS(int64, unaligned_uint64) /* unsigned, so that they wrap */
DEFINE_TOTALS(int32, unaligned_uint32)

int quench_routine_cumulative(quench_kernel_context *context, void *const *buffers, const int32_t *scalars) {
    const int multiply = scalars[5];
    (void)context;
    switch (scalars[6]) {
    case 0: (multiply ? float32_products : float32_sums)(buffers[0], buffers[1], scalars); break;
    case 1: (multiply ? float64_products : float64_sums)(buffers[0], buffers[1], scalars); break;
    case 2: (multiply ? int64_products : int64_sums)(buffers[0], buffers[1], scalars); break;
    default: (multiply ? int32_products : int32_sums)(buffers[0], buffers[1], scalars); break;
    }
    return 0;
}
