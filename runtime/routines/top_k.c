/* The positions of the k largest or smallest elements of each row, best first. Of equals the first is better.
   Buffers: input[rows, length], the output int32[rows, k], 16 * k bytes of scratch.
   Scalars: rows, length, k, largest, type (0 float32, 1 float64, 2 int64). */
#include "runtime/kernel.h"

#include <math.h>
#include <string.h>

typedef struct {
    int64_t key;
    int32_t position;
} ranked;

/* An integer that orders as the element does, with NaN above all numbers and the two zeros equal. */
static inline int64_t key_of(const void *input, size_t i, int type) {
    if (type == 2) return ((const int64_t *)input)[i];
    const double value = (type == 0 ? ((const float *)input)[i] : ((const double *)input)[i]) + 0.0;
    if (isnan(value)) return INT64_MAX;
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits < 0 ? bits ^ INT64_MAX : bits;
}

static inline int is_worse(ranked a, ranked b) { return a.key < b.key || (a.key == b.key && a.position > b.position); }

/* Puts `entry` in place of the one at `hole`, in a heap that has the worst on top. */
static void sink_ranked(ranked *heap, size_t size, size_t hole, ranked entry) {
    for (size_t child = 2 * hole + 1; child < size; child = 2 * hole + 1) {
        if (child + 1 < size && is_worse(heap[child + 1], heap[child])) child++;
        if (!is_worse(heap[child], entry)) break;
        heap[hole] = heap[child];
        hole = child;
    }
    heap[hole] = entry;
}

int quench_routine_top_k(quench_kernel_context *context, void *const *buffers, const int32_t *scalars) {
    const void *input = buffers[0];
    int32_t *output = buffers[1];
    ranked *heap = buffers[2];
    const size_t rows = (size_t)scalars[0], length = (size_t)scalars[1], k = (size_t)scalars[2];
    const int64_t flip = scalars[3] ? 0 : -1;
    const int type = scalars[4];
    (void)context;
    if (k > length) return 1;
    for (size_t row = 0; row < rows && k > 0; row++) {
        for (size_t i = k; i-- > 0;) {
            sink_ranked(heap, k, i, (ranked){key_of(input, row * length + i, type) ^ flip, (int32_t)i});
        }
        for (size_t i = k; i < length; i++) {
            const int64_t key = key_of(input, row * length + i, type) ^ flip;
            if (key > heap[0].key) sink_ranked(heap, k, 0, (ranked){key, (int32_t)i});
        }
        for (size_t left = k; left-- > 0;) {
            output[row * k + left] = heap[0].position;
            sink_ranked(heap, left, 0, heap[left]);
        }
    }
    return 0;
}
