/* A binary heap with the least entry on top, for routines that rank numbers. */
#ifndef QUENCH_RANKING_H
#define QUENCH_RANKING_H
#include <math.h>
#include <stdint.h>
#include <string.h>

/* Ordered by `key`, then by `tie`. It takes 16 bytes. */
typedef struct {
    int64_t key, tie;
} ranked;

/* Integers that order as the values do, with NaN above all numbers and the two zeros equal. */
static inline int64_t float_key(float value) {
    int32_t bits;
    value += 0.0F;
    memcpy(&bits, &value, sizeof bits);
    return (int64_t)(isnan(value) ? INT32_MAX : bits < 0 ? bits ^ INT32_MAX : bits) * 0x100000000;
}

static inline int64_t double_key(double value) {
    int64_t bits;
    if (isnan(value)) return INT64_MAX;
    value += 0.0;
    memcpy(&bits, &value, sizeof bits);
    return bits < 0 ? bits ^ INT64_MAX : bits;
}

static inline int ranks_below(ranked a, ranked b) { return a.key < b.key || (a.key == b.key && a.tie < b.tie); }

/* Puts `entry` in place of the one at `hole`, whose children are heaps. */
static inline void heap_replace(ranked *heap, size_t size, size_t hole, ranked entry) {
    for (size_t child = 2 * hole + 1; child < size; child = 2 * hole + 1) {
        if (child + 1 < size && ranks_below(heap[child + 1], heap[child])) child++;
        if (!ranks_below(heap[child], entry)) break;
        heap[hole] = heap[child];
        hole = child;
    }
    heap[hole] = entry;
}

/* Takes the top from a heap of `size` entries, which leaves one fewer. */
static inline ranked heap_pop(ranked *heap, size_t size) {
    const ranked top = heap[0];
    heap_replace(heap, size - 1, 0, heap[size - 1]);
    return top;
}

#endif
