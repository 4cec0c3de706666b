/* Tensors in files: NumPy's .npy, versions 1 to 3, or bare elements. */
#pragma once
#include "apps/harness/tensor.h"

typedef enum file_format { FORMAT_NPY, FORMAT_RAW } file_format;

/* A .npy file may have either byte order and either axis order; a raw one must have the type and shape that `t` comes
   with. Allocates `t` only on success. */
problem read_tensor(const char *path, file_format format, tensor *t);
problem write_tensor(const char *path, file_format format, const tensor *t);

/* Output N is FOLDER/output_N.npy, or .bin if it is raw. Writing makes the folder if its parent exists. */
problem read_output(const char *folder, int32_t index, tensor *t);
problem write_outputs(const char *folder, file_format format, const tensor *outputs, int32_t count);
