/* The caller runs task 0 and offers task i to helper i, always the same thread. It takes back any offer that is still
   open when it has finished, so it never waits for a helper that is asleep or has no core. */
#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier) */
#include "pool.h"

#include "clock.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* A waiting thread first keeps its core, then offers it to other threads between looks. A helper then sleeps, but not
   before a typical serial step between two parallel ones has had time to end. */
enum { YIELD_AFTER_NANOSECONDS = 20000, SLEEP_AFTER_NANOSECONDS = 500000, LOOKS_PER_CLOCK_READING = 32 };
/* Two cache lines, as CPUs fetch them in pairs. */
enum { LINE_PAIR = 128 };

enum { IDLE, OFFERED, RUNNING, STOPPED };

typedef void task_function(void *argument, int32_t index);

typedef struct __attribute__((aligned(LINE_PAIR))) helper {
    int state, asleep;
    int32_t index;
    task_function *task;
    void *argument;
    pid_t process;
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
} helper;

typedef struct pool {
    quench_parallel_for parallel;
    int in_use;
    helper helpers[]; /* parallel.threads - 1 */
} pool;

static int load(const int *word) { return __atomic_load_n(word, __ATOMIC_SEQ_CST); }
static void store(int *word, int value) { __atomic_store_n(word, value, __ATOMIC_SEQ_CST); }
static int change(int *word, int from, int to) {
    return __atomic_compare_exchange_n(word, &from, to, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

/* Returns 0 if the helper is still in that state after SLEEP_AFTER_NANOSECONDS. */
static int spin_while(const helper *h, int state) {
    int64_t began = 0;
    for (;;) {
        for (int i = 0; i < LOOKS_PER_CLOCK_READING; i++) {
            if (load(&h->state) != state) return 1;
#if defined(__x86_64__)
            __builtin_ia32_pause();
#endif
        }
        const int64_t now = quench_nanoseconds();
        if (began == 0) began = now;
        if (now - began > SLEEP_AFTER_NANOSECONDS) return 0;
        if (now - began > YIELD_AFTER_NANOSECONDS) sched_yield();
    }
}

/* The helper sets `asleep` and then reads `state`; notify() does the reverse. So one sees what the other wrote. */
static void sleep_if_idle(helper *h) {
    pthread_mutex_lock(&h->mutex);
    store(&h->asleep, 1);
    if (load(&h->state) == IDLE) pthread_cond_wait(&h->wake, &h->mutex);
    store(&h->asleep, 0);
    pthread_mutex_unlock(&h->mutex);
}

/* A forked process has the pool but not its threads, whose mutexes and conditions it must leave alone. */
static int has_thread(const helper *h) { return h->process == getpid(); }

static void notify(helper *h, int state) {
    store(&h->state, state);
    if (!load(&h->asleep) || !change(&h->asleep, 1, 0) || !has_thread(h)) return;
    pthread_mutex_lock(&h->mutex);
    pthread_mutex_unlock(&h->mutex);
    pthread_cond_signal(&h->wake);
}

static void *serve(void *argument) {
    helper *h = argument;
    for (;;) {
        if (!spin_while(h, IDLE)) {
            sleep_if_idle(h);
        } else if (change(&h->state, OFFERED, RUNNING)) {
            h->task(h->argument, h->index);
            __atomic_store_n(&h->state, IDLE, __ATOMIC_RELEASE);
        } else if (load(&h->state) == STOPPED) {
            return NULL;
        }
    }
}

static void run(void *self, int32_t count, task_function *task, void *argument) {
    pool *p = self;
    /* While the helpers serve another caller, this one works alone. */
    if (count < 2 || count > p->parallel.threads || !change(&p->in_use, 0, 1)) {
        for (int32_t i = 0; i < count; i++) task(argument, i);
        return;
    }
    helper *const end = p->helpers + count - 1;
    for (helper *h = p->helpers; h != end; h++) {
        h->task = task;
        h->argument = argument;
        notify(h, OFFERED);
    }
    task(argument, 0);
    for (helper *h = p->helpers; h != end; h++) {
        if (load(&h->state) == OFFERED && change(&h->state, OFFERED, IDLE)) task(argument, h->index);
        while (!spin_while(h, RUNNING)) continue;
    }
    __atomic_store_n(&p->in_use, 0, __ATOMIC_RELEASE);
}

quench_parallel_for *quench_pool_create(int32_t threads) {
    if (threads < 1) return NULL;
    void *memory = NULL;
    if (posix_memalign(&memory, LINE_PAIR, sizeof(pool) + (size_t)(threads - 1) * sizeof(helper)) != 0) return NULL;
    pool *p = memory;
    *p = (pool){{run, p, 1}, 0};

    /* Helpers inherit a full mask, so the program's signals go to its own threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (helper *h = p->helpers; p->parallel.threads < threads; h++, p->parallel.threads++) {
        *h = (helper){.index = p->parallel.threads,
                      .process = getpid(),
                      .mutex = PTHREAD_MUTEX_INITIALIZER,
                      .wake = PTHREAD_COND_INITIALIZER};
        if (pthread_create(&h->thread, NULL, serve, h) != 0) break;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    if (p->parallel.threads == threads) return &p->parallel;
    quench_pool_destroy(&p->parallel);
    return NULL;
}

void quench_pool_destroy(quench_parallel_for *parallel) {
    if (!parallel) return;
    pool *p = parallel->pool;
    for (helper *h = p->helpers; h != p->helpers + p->parallel.threads - 1 && has_thread(h); h++) {
        notify(h, STOPPED);
        pthread_join(h->thread, NULL);
        pthread_mutex_destroy(&h->mutex);
        pthread_cond_destroy(&h->wake);
    }
    free(p);
}
