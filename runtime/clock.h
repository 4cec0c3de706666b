/* Needs _POSIX_C_SOURCE. */
#ifndef QUENCH_CLOCK_H
#define QUENCH_CLOCK_H
#include <stdint.h>
#include <time.h>

static inline int64_t quench_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

#endif
