/* Pools each region of an image into a grid of bins, from bilinear samples.
   Buffers: x[batch, height, width, channels], regions[count, 4] (left, top, right, bottom, in pixels), int64
   images[count], the output [count, rows, columns, channels].
   Scalars: batch, height, width, channels, count, rows, columns, samples along a side of a bin (0 for one to a pixel),
   whether a region is at least one pixel across, whether to take the maximum and not the mean. */
#include "runtime/kernel.h"
#include "runtime/routines/unaligned.h"

#include <math.h>
#include <stddef.h>

enum { MOST_SAMPLES = 1024 };

/* How a region is cut along one axis. */
typedef struct {
    float start, bin;
    int32_t samples, extent;
} sampled_axis;

/* The two pixels that a sample lies between. */
typedef struct {
    size_t low, high;
    float low_weight, high_weight;
} neighbours;

static neighbours neighbours_of(const sampled_axis *axis, int32_t bin, int32_t sample) {
    const float at = axis->start + (float)bin * axis->bin + ((float)sample + 0.5F) * axis->bin / (float)axis->samples;
    if (!(at >= -1 && at <= (float)axis->extent)) return (neighbours){0, 0, 0, 0};
    const size_t last = (size_t)axis->extent - 1, low = at > 0 ? (size_t)at : 0;
    if (low >= last) return (neighbours){last, last, 1, 0};
    const float fraction = at > 0 ? at - (float)low : 0;
    return (neighbours){low, low + 1, 1 - fraction, fraction};
}

static inline float larger(float a, float b) { return a > b ? a : b; }

static void pool_bin(const unaligned_float *image, const sampled_axis axes[2], int32_t row, int32_t column,
                     size_t channels, int takes_maximum, unaligned_float *restrict bin) {
    const size_t width = (size_t)axes[1].extent;
    const int32_t samples = axes[0].samples * axes[1].samples;
    for (size_t c = 0; c < channels; c++) bin[c] = takes_maximum && samples > 0 ? -INFINITY : 0;
    for (int32_t sample = 0; sample < samples; sample++) {
        const neighbours y = neighbours_of(&axes[0], row, sample / axes[1].samples);
        const neighbours x = neighbours_of(&axes[1], column, sample % axes[1].samples);
        for (int corner = 0; corner < 4; corner++) {
            const int below = corner / 2, right = corner % 2;
            const unaligned_float *pixel =
                image + ((below ? y.high : y.low) * width + (right ? x.high : x.low)) * channels;
            const float weight = (below ? y.high_weight : y.low_weight) * (right ? x.high_weight : x.low_weight);
            if (takes_maximum) {
                /* ONNX takes the maximum of the weighted corners, not of their sum. */
                for (size_t c = 0; c < channels; c++) bin[c] = larger(bin[c], weight * pixel[c]);
            } else {
                for (size_t c = 0; c < channels; c++) bin[c] += weight * pixel[c];
            }
        }
    }
    for (size_t c = 0; c < channels && !takes_maximum && samples > 0; c++) bin[c] /= (float)samples;
}

int quench_routine_roi_align(quench_kernel_context *context, void *const *buffers, const int32_t *scalars) {
    const unaligned_float *x = buffers[0], *region = buffers[1];
    const unaligned_int64 *images = buffers[2];
    unaligned_float *output = buffers[3];
    const int32_t batch = scalars[0], *extents = scalars + 1, count = scalars[4], *bins = scalars + 5;
    const int32_t fixed_samples = scalars[7], at_least_a_pixel = scalars[8], takes_maximum = scalars[9];
    const size_t channels = (size_t)scalars[3], image_size = (size_t)extents[0] * (size_t)extents[1] * channels;
    (void)context;
    for (int32_t i = 0; i < count && bins[0] > 0 && bins[1] > 0; i++, region += 4) {
        if (images[i] < 0 || images[i] >= batch) return 1;
        sampled_axis axes[2];
        for (int a = 0; a < 2; a++) {
            const float start = region[1 - a], size = region[3 - a] - start;
            const float bin = (at_least_a_pixel ? larger(size, 1) : size) / (float)bins[a];
            const float samples = fixed_samples > 0 ? (float)fixed_samples : larger(ceilf(bin), 0);
            if (samples > MOST_SAMPLES) return 1;
            axes[a] = (sampled_axis){start, bin, (int32_t)samples, extents[a]};
        }
        for (int32_t bin = 0; bin < bins[0] * bins[1]; bin++, output += channels) {
            pool_bin(x + (size_t)images[i] * image_size, axes, bin / bins[1], bin % bins[1], channels, takes_maximum,
                     output);
        }
    }
    return 0;
}
