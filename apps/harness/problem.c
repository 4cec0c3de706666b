#include "apps/harness/problem.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MESSAGE_BYTES = 8192 };

problem problem_of(const char *format, ...) {
    static _Thread_local char message[MESSAGE_BYTES];
    char draft[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(draft, sizeof draft, format, arguments);
    va_end(arguments);
    return memcpy(message, draft, strlen(draft) + 1);
}
