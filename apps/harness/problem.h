/* The harness is the C that the quench command and standalone binaries share: it loads tensors, runs a model, times
   it and compares its results. It needs only libc and libm. This file is how it reports failure. */
#pragma once

/* Null on success. Otherwise a message for the user, valid until the thread's next problem. */
typedef const char *problem;

/* An argument may be an earlier problem. */
problem problem_of(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define RETURN_IF_PROBLEM(call)                                                                                        \
    do {                                                                                                               \
        const problem found = (call);                                                                                  \
        if (found) return found;                                                                                       \
    } while (0)
