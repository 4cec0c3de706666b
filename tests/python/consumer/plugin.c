#include "scale.h"

/* Returns 0 if all went well. */
int plugin_scale(const float *x, float *y) {
    char workspace[SCALE_WORKSPACE_SIZE(1)];
    const scale_inputs inputs = {.x = x};
    const scale_outputs outputs = {.y = y};
    return scale_run(&inputs, &outputs, workspace, sizeof workspace, NULL);
}
