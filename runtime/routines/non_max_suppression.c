/* For each image and class, takes boxes by falling score and drops those that overlap one already taken.
   Buffers: boxes[batch, count, 4], scores[batch, classes, count], then the scalars int32 limit (per class, at most
   count), overlap threshold and score threshold; the output, int32: how many were taken, then an (image, class, box)
   for each; 16 * count + 20 * limit bytes of scratch.
   Scalars: batch, classes, count, whether a box is a centre and a size, whether the score threshold applies. */
#include "runtime/kernel.h"
#include "runtime/routines/ranking.h"
#include "runtime/routines/unaligned.h"

typedef struct {
    float low[2], high[2], area;
} rectangle;

static inline float lesser(float a, float b) { return a < b ? a : b; }
static inline float greater(float a, float b) { return a > b ? a : b; }

static rectangle rectangle_of(const unaligned_float *box, int centred) {
    rectangle r;
    for (int i = 0; i < 2; i++) {
        r.low[i] = centred ? box[i] - box[i + 2] / 2 : lesser(box[i], box[i + 2]);
        r.high[i] = centred ? box[i] + box[i + 2] / 2 : greater(box[i], box[i + 2]);
    }
    r.area = (r.high[0] - r.low[0]) * (r.high[1] - r.low[1]);
    return r;
}

/* Whether the intersection over the union exceeds the threshold. */
static inline int overlaps(const rectangle *a, const rectangle *b, float threshold) {
    const float height = lesser(a->high[0], b->high[0]) - greater(a->low[0], b->low[0]);
    const float width = lesser(a->high[1], b->high[1]) - greater(a->low[1], b->low[1]);
    return height > 0 && width > 0 && height * width / (a->area + b->area - height * width) > threshold;
}

/* Makes a heap, best on top, of the boxes that pass the threshold, if there is one. Returns its size. */
static size_t collect_candidates(const unaligned_float *scores, size_t count, const unaligned_float *threshold,
                                 ranked *heap) {
    enum { BLOCK = 32 };
    const float least = threshold ? *threshold : 0;
    size_t size = 0;
    for (size_t start = 0; start < count; start += BLOCK) {
        const size_t end = start + BLOCK < count ? start + BLOCK : count;
        if (threshold && end - start == BLOCK) {
            /* Few scores pass, and this test of a whole block vectorizes. */
            int passing = 0;
            for (int i = 0; i < BLOCK; i++) passing += scores[start + (size_t)i] > least;
            if (passing == 0) continue;
        }
        for (size_t i = start; i < end; i++) {
            if (!threshold || scores[i] > least) heap[size++] = (ranked){~float_key(scores[i]), (int64_t)i};
        }
    }
    for (size_t i = size / 2; i-- > 0;) heap_replace(heap, size, i, heap[i]);
    return size;
}

int quench_routine_non_max_suppression(quench_kernel_context *context, void *const *buffers, const int32_t *scalars) {
    const int32_t batch = scalars[0], classes = scalars[1], centred = scalars[3];
    const size_t count = (size_t)scalars[2];
    const unaligned_float *boxes = buffers[0], *scores = buffers[1], *score_threshold = scalars[4] ? buffers[4] : NULL;
    const int32_t limit = *(const unaligned_int32 *)buffers[2];
    const float overlap_threshold = *(const unaligned_float *)buffers[3];
    unaligned_int32 *output = buffers[5], *record = output + 1;
    ranked *heap = buffers[6];
    (void)context;
    output[0] = 0;
    if (limit == 0) return 0;
    rectangle *taken = (rectangle *)(heap + count);
    for (int32_t image = 0; image < batch; image++, boxes += 4 * count) {
        for (int32_t label = 0; label < classes; label++, scores += count) {
            size_t size = collect_candidates(scores, count, score_threshold, heap);
            int32_t taken_count = 0;
            while (size > 0 && taken_count < limit) {
                const int32_t box = (int32_t)heap_pop(heap, size--).tie;
                const rectangle next = rectangle_of(boxes + 4 * (size_t)box, centred);
                int32_t clear = 0;
                while (clear < taken_count && !overlaps(&next, &taken[clear], overlap_threshold)) clear++;
                if (clear < taken_count) continue;
                taken[taken_count++] = next;
                *record++ = image;
                *record++ = label;
                *record++ = box;
            }
            output[0] += taken_count;
        }
    }
    return 0;
}
