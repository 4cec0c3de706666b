#include "shift.h"

#include <stdio.h>

int plugin_scale(const float *x, float *y);

int main(void) {
    static char workspace[SHIFT_WORKSPACE_SIZE(1)];
    const float x[2] = {1, 2};
    float shifted[2];
    float scaled[2];
    const shift_dims dims = {.n = 1};
    const shift_inputs inputs = {.x = x};
    const shift_outputs outputs = {.y = shifted};
    if (shift_run(&dims, &inputs, &outputs, workspace, sizeof workspace, NULL) != QUENCH_OK) return 1;
    if (plugin_scale(shifted, scaled) != 0) return 1;
    printf("%g %g\n", scaled[0], scaled[1]);
    return 0;
}
