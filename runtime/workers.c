/* Each worker owns a contiguous share of a loop, the same part of the tensor in layer after layer, so that its data
   stays in its own cache. It works through that share from the front, then helps the others from the back. */
#include "workers.h"

typedef struct loop {
    quench_workers workers;
    int32_t worker_count;
    quench_kernel_task *task;
    int first;
    uint8_t *closure, *shared_scratch;
    int failure;
} loop;

/* The indices in [begin, end), in one word so that both ends change atomically. */
static uint64_t make_share(uint32_t begin, uint32_t end) { return (uint64_t)end << 32 | begin; }

static uint64_t *share_of(const quench_workers *workers, int32_t worker) {
    return (uint64_t *)(quench_worker_scratch(workers, worker) - QUENCH_SHARE_BYTES);
}

/* Takes a quarter of what is left, so that a long loop costs few atomic operations and still ends evenly. Returns how
   many indices it took, starting at `*first`. */
static uint32_t take(uint64_t *share, int from_front, uint32_t *first) {
    uint64_t seen = __atomic_load_n(share, __ATOMIC_RELAXED);
    for (;;) {
        const uint32_t begin = (uint32_t)seen, end = (uint32_t)(seen >> 32), count = (end - begin + 3) / 4;
        if (count == 0) return 0;
        const uint64_t rest = from_front ? make_share(begin + count, end) : make_share(begin, end - count);
        if (__atomic_compare_exchange_n(share, &seen, rest, 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
            *first = from_front ? begin : end - count;
            return count;
        }
    }
}

static int run_range(quench_kernel_context *context, quench_kernel_task *task, int first, int count, uint8_t *closure) {
    for (int i = 0; i < count; i++) {
        const int failure = task(context, first + i, closure);
        if (failure) return failure;
    }
    return 0;
}

static void work(void *argument, int32_t worker) {
    loop *l = argument;
    const quench_workers alone = {NULL, l->workers.areas, l->workers.area_bytes};
    quench_kernel_context context = {l->shared_scratch, quench_worker_scratch(&alone, worker), &alone};
    for (int32_t turn = 0; turn < l->worker_count; turn++) {
        uint64_t *share = share_of(&alone, (worker + turn) % l->worker_count);
        uint32_t first = 0, count = 0;
        while ((count = take(share, turn == 0, &first)) > 0) {
            const int failure = run_range(&context, l->task, l->first + (int)first, (int)count, l->closure);
            if (failure) __atomic_store_n(&l->failure, failure, __ATOMIC_RELAXED);
        }
    }
}

int quench_kernel_parallel_for(quench_kernel_context *context, quench_kernel_task *task, int first, int count,
                               uint8_t *closure) {
    const quench_workers *workers = context->threading;
    const quench_parallel_for *parallel = workers->parallel;
    if (!parallel || count < 2) return run_range(context, task, first, count, closure);

    const int32_t worker_count = parallel->threads < count ? parallel->threads : count;
    loop l = {*workers, worker_count, task, first, closure, context->shared_scratch, 0};
    for (int32_t i = 0; i < worker_count; i++) {
        *share_of(workers, i) = make_share((uint32_t)((int64_t)count * i / worker_count),
                                           (uint32_t)((int64_t)count * (i + 1) / worker_count));
    }
    parallel->run(parallel->pool, worker_count, work, &l);
    return l.failure;
}
