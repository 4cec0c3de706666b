/* The positions of the k largest or smallest elements of each row, best first. Of equals the first is better.
   Buffers: input[rows, length], the output int32[rows, k], 32 * min(length, 8 * k) bytes of scratch.
   Scalars: rows, length, k, largest, type (0 float32, 1 float64, 2 int64). */
#include "runtime/kernel.h"
#include "runtime/routines/ranking.h"
#include "runtime/routines/unaligned.h"

typedef struct {
    const void *values;
    size_t length;
    int type, largest;
} row_of_values;

/* Greater for a better element. */
static inline int64_t key_at(row_of_values row, size_t i) {
    const int64_t key = row.type == 0   ? float_key(((const unaligned_float *)row.values)[i])
                        : row.type == 1 ? double_key(((const unaligned_double *)row.values)[i])
                                        : ((const unaligned_int64 *)row.values)[i];
    return row.largest ? key : ~key;
}

/* The first position from `i` on whose float may beat the one at `worst`, or else the last. Most need no key. */
static inline size_t skip_losers(row_of_values row, size_t i, int64_t worst) {
    const unaligned_float *values = row.values;
    while (row.largest && i < row.length - 1 && values[i] <= values[worst]) i++;
    while (!row.largest && i < row.length - 1 && values[i] >= values[worst]) i++;
    return i;
}

/* The heap holds the best so far, with the worst of them on top. */
static void select_by_heap(row_of_values row, size_t k, ranked *heap, unaligned_int32 *best) {
    for (size_t i = k; i-- > 0;) heap_replace(heap, k, i, (ranked){key_at(row, i), -(int64_t)i});
    for (size_t i = k; i < row.length; i++) {
        if (row.type == 0) i = skip_losers(row, i, -heap[0].tie);
        const int64_t key = key_at(row, i);
        if (key > heap[0].key) heap_replace(heap, k, 0, (ranked){key, -(int64_t)i});
    }
    for (size_t left = k; left > 0; left--) best[left - 1] = (int32_t)-heap_pop(heap, left).tie;
}

static inline uint8_t byte_of(int64_t key, int place) { return (uint8_t)((uint64_t)(key ^ INT64_MIN) >> 8 * place); }

/* A radix sort of the whole row, which skips the bytes that all keys share. `entries` has room for two rows. */
static void select_by_sorting(row_of_values row, size_t k, ranked *entries, unaligned_int32 *best) {
    ranked *spare = entries + row.length;
    /* All bytes are counted in one pass, where their increments do not wait for each other. */
    uint32_t counts[8][256] = {{0}};
    const int first_place = row.type == 0 ? 4 : 0;
    for (size_t i = 0; i < row.length; i++) {
        const int64_t key = ~key_at(row, i);
        entries[i] = (ranked){key, (int64_t)i};
#pragma GCC unroll 8
        for (int place = 0; place < 8; place++) {
            if (place >= first_place) counts[place][byte_of(key, place)]++;
        }
    }
    for (int place = first_place; place < 8; place++) {
        uint32_t *const next = counts[place];
        if (next[byte_of(entries[0].key, place)] == row.length) continue;
        for (uint32_t byte = 0, start = 0; byte < 256; byte++) {
            const uint32_t count = next[byte];
            next[byte] = start;
            start += count;
        }
        ranked *const sorted = spare;
        for (size_t i = 0; i < row.length; i++) sorted[next[byte_of(entries[i].key, place)]++] = entries[i];
        spare = entries;
        entries = sorted;
    }
    for (size_t i = 0; i < k; i++) best[i] = (int32_t)entries[i].tie;
}

int quench_routine_top_k(quench_kernel_context *context, void *const *buffers, const int32_t *scalars) {
    const size_t rows = (size_t)scalars[0], length = (size_t)scalars[1], k = (size_t)scalars[2];
    const size_t row_bytes = length * (scalars[4] == 0 ? 4 : 8);
    (void)context;
    if (k > length) return 1;
    for (size_t i = 0; i < rows && k > 0; i++) {
        const row_of_values row = {(const char *)buffers[0] + i * row_bytes, length, scalars[4], scalars[3]};
        unaligned_int32 *best = (unaligned_int32 *)buffers[1] + i * k;
        if (k >= 32 && k * 8 >= length)
            select_by_sorting(row, k, buffers[2], best);
        else
            select_by_heap(row, k, buffers[2], best);
    }
    return 0;
}
