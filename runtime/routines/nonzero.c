/* Lists the positions of the true elements.
   Buffers: bool[n], and the output int32[1 + n]: how many there are, then their positions. Scalars: n. */
#include "runtime/kernel.h"
#include "runtime/routines/unaligned.h"

int quench_routine_nonzero(quench_kernel_context *context, void *const *buffers, const int32_t *scalars) {
    const uint8_t *mask = buffers[0];
    unaligned_int32 *output = buffers[1];
    const int32_t size = scalars[0];
    int32_t count = 0;
    (void)context;
    /* Every position is written and only the true ones are kept, which leaves no branch to mispredict. */
    for (int32_t i = 0; i < size; i++) {
        output[1 + count] = i;
        count += mask[i] != 0;
    }
    output[0] = count;
    return 0;
}
