/* A small thread pool with hand-offs cheap enough for layers of a few microseconds. */
#ifndef QUENCH_POOL_H
#define QUENCH_POOL_H
#include "types.h"

/* `threads` counts the caller's. Null if it is less than 1 or the threads cannot be started. */
quench_parallel_for *quench_pool_create(int32_t threads);
/* No run may be using the pool. Null is allowed. */
void quench_pool_destroy(quench_parallel_for *parallel);

#endif
