/* Copies bytes, so that they can be read as another type.
   Buffers: input, output. Scalars: elements, bytes in each. */
#include "runtime/kernel.h"

#include <string.h>

int quench_routine_reinterpret(quench_kernel_context *context, void *const *buffers, const int32_t *scalars) {
    (void)context;
    if (scalars[0] > 0) memcpy(buffers[1], buffers[0], (size_t)scalars[0] * (size_t)scalars[1]);
    return 0;
}
