/*
 * echo.h - passes a program's output on as notices, a line each, and keeps its end for an error.
 *
 * The output is untrusted. Escapes are taken out, and a line that is drawn over is told as it ends.
 */
#pragma once

#include "base/notice.h"
#include "core/buf.h"

/* Starts as echo_begin() returns it. */
struct echo {
    const struct notifier *notifier;
    bool (*is_noise)(struct span line); /* may be NULL */
    struct buf line, tail;
    bool has_returned; /* by a carriage return: more text draws over the line */
};

struct echo echo_begin(const struct notifier *notifier);
void echo_drop(struct echo *echo);

void echo_feed(struct echo *echo, struct span bytes);

/* Tells what is left, and returns as much of the last lines as fits in a struct err. */
struct span echo_end(struct echo *echo);
