/*
 * terminal.h - the user's terminal: its modes, its size and the way to it.
 *
 * Once it has been opened, a signal that kills the process gives it back first. There is one to a
 * process.
 */
#pragma once

#include <sys/types.h>

#include "core/span.h"

struct terminal {
    int output_fd;
    int endings_fd, resize_fd, stop_fd, continue_fd; /* as in base/signals.h */
    size_t rows, columns;
    bool has_colours;
    bool reflows; /* its lines, when it is made narrower */
    bool is_taken;
    bool is_ending; /* for whoever takes an ending signal to set */
    bool has_stalled;
    size_t early_bytes; /* typed before it was taken, and not read yet */
};

/* Whether stdin, stdout and stderr are all a terminal that can be drawn on. */
bool terminal_is_capable(void);

struct terminal terminal_open(void);
void terminal_drop(struct terminal *terminal);

/* From now on each key arrives as it is pressed. A job in the background is stopped until it is in
 * the foreground. False if the terminal is gone, or an ending signal comes first. */
bool terminal_take(struct terminal *terminal);

/* Leaves it as it was found. */
void terminal_release(struct terminal *terminal);

/* Whether another has set its modes, as a shell does when a job is stopped without warning. */
bool terminal_was_seized(const struct terminal *terminal);

/* Releases it and stops the process. Returns once that is continued. */
void terminal_suspend(struct terminal *terminal);

/* As read(). */
ssize_t terminal_read(struct terminal *terminal, char *bytes, size_t size);

void terminal_measure(struct terminal *terminal);

/* Waits for a terminal that has stalled, but not for long once an ending signal has come. */
void terminal_write(struct terminal *terminal, struct span bytes);
