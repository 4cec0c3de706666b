/* The elements of a routine's buffers, which may be the caller's and so lie at any address. */
#ifndef QUENCH_UNALIGNED_H
#define QUENCH_UNALIGNED_H
#include <stdint.h>

typedef float unaligned_float __attribute__((aligned(1)));
typedef double unaligned_double __attribute__((aligned(1)));
typedef int32_t unaligned_int32 __attribute__((aligned(1)));
typedef int64_t unaligned_int64 __attribute__((aligned(1)));
typedef uint32_t unaligned_uint32 __attribute__((aligned(1)));
typedef uint64_t unaligned_uint64 __attribute__((aligned(1)));

#endif
