/* NumPy's .npy files, versions 1 to 3. */
#pragma once
#include "apps/harness/tensor.h"

/* Takes either byte order and either axis order. Allocates `t` only on success. */
problem npy_read(const char *path, tensor *t);
problem npy_write(const char *path, const tensor *t);
/* Writes FOLDER/output_N.npy, and makes the folder if its parent exists. */
problem npy_write_outputs(const char *folder, const tensor *outputs, int32_t count);
