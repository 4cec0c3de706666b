/* The workers of one run, among which quench_kernel_parallel_for shares out a kernel's loop. */
#ifndef QUENCH_WORKERS_H
#define QUENCH_WORKERS_H
#include "kernel.h"
#include "types.h"

/* Each worker's area starts with a cache line that holds its share of the loop. Its scratch follows. */
#define QUENCH_SHARE_BYTES 64

/* What quench_kernel_context::threading points to. */
typedef struct quench_workers {
    const quench_parallel_for *parallel; /* null for one thread */
    uint8_t *areas;
    int64_t area_bytes;
} quench_workers;

static inline uint8_t *quench_worker_scratch(const quench_workers *workers, int32_t worker) {
    return workers->areas + worker * workers->area_bytes + QUENCH_SHARE_BYTES;
}

#endif
