/*
 * err.h - what went wrong, in words for the person who has to fix it.
 *
 * A function that can fail returns 0 or a negative errno and fills the `struct err` that is its
 * last parameter. Callers add what they were doing; only the top reports. Nothing here allocates.
 */
#pragma once

#include "core/core.h"

struct err {
    int code; /* negative errno */
    char msg[1024];
};

/* All three return e->code, so a failure is one statement. */

/* The message is exactly what is given. */
int err_set(struct err *e, int code, const char *format, ...) PRINTF(3);

/* The code is -errno, and its description follows the message: "open a: Permission denied". */
int err_sys(struct err *e, const char *format, ...) PRINTF(2);

/* Puts context in front: "load config: open a: Permission denied". */
int err_wrap(struct err *e, const char *format, ...) PRINTF(2);

/* Whether a code tells of this process's own limits, and so nothing about what it asked for. */
static inline bool err_is_shortage(int code) {
    return code == -EMFILE || code == -ENFILE || code == -ENOMEM;
}

/* The analyser cannot see into variadic functions; this tells it that they never return 0. */
#ifdef __clang_analyzer__
#define err_set(...) (err_set(__VA_ARGS__), -1)
#define err_sys(...) (err_sys(__VA_ARGS__), -1)
#define err_wrap(...) (err_wrap(__VA_ARGS__), -1)
#endif
