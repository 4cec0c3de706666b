/* Copies the data, then writes or combines each slice of the updates into the copy, in order.
   Buffers: data[size], int32 targets[count] (in slices, all in range), updates[count, length], output[size].
   Scalars: size, count, length, bytes in an element, reduction, type (0 float32, 1 float64, 2 int64).
   Without a reduction the elements may have any type. */
#include "runtime/kernel.h"
#include "runtime/routines/unaligned.h"

#include <string.h>

enum { SCATTER_REPLACE, SCATTER_ADD, SCATTER_MULTIPLY, SCATTER_MAX, SCATTER_MIN };

/* Sums and products are computed in Wrapping. NaN wins max and min. */
#define DEFINE_COMBINE(name, T, Wrapping)                                                                              \
    static void name(void *into, const void *from, size_t length, int reduction) {                                     \
        for (size_t i = 0; i < length; i++) {                                                                          \
            const T a = ((T *)into)[i], b = ((const T *)from)[i];                                                      \
            switch (reduction) {                                                                                       \
            case SCATTER_ADD: ((T *)into)[i] = (T)((Wrapping)a + (Wrapping)b); break;                                  \
            case SCATTER_MULTIPLY: ((T *)into)[i] = (T)((Wrapping)a * (Wrapping)b); break;                             \
            case SCATTER_MAX: ((T *)into)[i] = a > b || a != a ? a : b; break;                                         \
            default: ((T *)into)[i] = a < b || a != a ? a : b; break;                                                  \
            }                                                                                                          \
        }                                                                                                              \
    }

DEFINE_COMBINE(combine_float, unaligned_float, float)
DEFINE_COMBINE(combine_double, unaligned_double, double)
DEFINE_COMBINE(combine_integer, unaligned_int64, uint64_t)

int quench_routine_scatter(quench_kernel_context *context, void *const *buffers, const int32_t *scalars) {
    const unaligned_int32 *targets = buffers[1];
    const uint8_t *updates = buffers[2];
    uint8_t *output = buffers[3];
    const size_t size = (size_t)scalars[0], count = (size_t)scalars[1], length = (size_t)scalars[2];
    const size_t element_bytes = (size_t)scalars[3], slice_bytes = length * element_bytes;
    const int reduction = scalars[4], type = scalars[5];
    (void)context;
    if (size == 0) return 0;
    memcpy(output, buffers[0], size * element_bytes);
    for (size_t i = 0; i < count; i++) {
        uint8_t *into = output + (size_t)targets[i] * slice_bytes;
        const uint8_t *from = updates + i * slice_bytes;
        if (reduction == SCATTER_REPLACE) {
            memcpy(into, from, slice_bytes);
        } else if (type == 0) {
            combine_float(into, from, length, reduction);
        } else if (type == 1) {
            combine_double(into, from, length, reduction);
        } else {
            combine_integer(into, from, length, reduction);
        }
    }
    return 0;
}
