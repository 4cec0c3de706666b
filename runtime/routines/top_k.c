/* The positions of the k largest or smallest elements of each row, best first. Of equals the first is better.
   Buffers: input[rows, length], the output int32[rows, k], 16 * k bytes of scratch.
   Scalars: rows, length, k, largest, type (0 float32, 1 float64, 2 int64). */
#include "runtime/kernel.h"
#include "runtime/routines/ranking.h"
#include "runtime/routines/unaligned.h"

static inline int64_t key_of(const void *input, size_t i, int type) {
    if (type == 2) return ((const unaligned_int64 *)input)[i];
    return ranking_key(type == 0 ? ((const unaligned_float *)input)[i] : ((const unaligned_double *)input)[i]);
}

/* The first position from `i` on whose float may beat `worst`, or else the last one. Most cannot, and need no key. */
static inline size_t skip_losers(const unaligned_float *row, size_t i, size_t last, float worst, int largest) {
    while (largest && i < last && row[i] <= worst) i++;
    while (!largest && i < last && row[i] >= worst) i++;
    return i;
}

int quench_routine_top_k(quench_kernel_context *context, void *const *buffers, const int32_t *scalars) {
    const void *input = buffers[0];
    unaligned_int32 *output = buffers[1];
    ranked *heap = buffers[2]; /* the best so far, with the worst of them on top */
    const size_t rows = (size_t)scalars[0], length = (size_t)scalars[1], k = (size_t)scalars[2];
    const int64_t flip = scalars[3] ? 0 : -1;
    const int type = scalars[4];
    (void)context;
    if (k > length) return 1;
    for (size_t row = 0; row < rows && k > 0; row++) {
        for (size_t i = k; i-- > 0;) {
            heap_replace(heap, k, i, (ranked){key_of(input, row * length + i, type) ^ flip, -(int64_t)i});
        }
        for (size_t i = k; i < length; i++) {
            if (type == 0) {
                const unaligned_float *floats = (const unaligned_float *)input + row * length;
                i = skip_losers(floats, i, length - 1, floats[-heap[0].tie], scalars[3]);
            }
            const int64_t key = key_of(input, row * length + i, type) ^ flip;
            if (key > heap[0].key) heap_replace(heap, k, 0, (ranked){key, -(int64_t)i});
        }
        for (size_t left = k; left > 0; left--) output[row * k + left - 1] = (int32_t)-heap_pop(heap, left).tie;
    }
    return 0;
}
