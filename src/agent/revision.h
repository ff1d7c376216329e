/*
 * revision.h - a file before and after a call that writes it, for a front end that shows diffs.
 *
 * Both are read through the sandbox, and are not trusted. Whatever goes wrong only means that there
 * is nothing to show.
 */
#pragma once

#include "agent/event.h"
#include "sandbox/shell.h"

#define REVISION_BYTES_MAX MIB

/* Starts zeroed. */
struct revision {
    char *path; /* NULL unless all has gone well so far */
    struct buf before, after;
    struct event_edit edit;
};

void revision_drop(struct revision *revision);

/* Before the call. `path` is as the model gave it. */
void revision_begin(struct revision *revision, const struct shell *shell, const char *path,
                    const struct cancel *cancel);

/* After a call that has succeeded. NULL if there is nothing to show; it lives as the revision. */
const struct event_edit *revision_end(struct revision *revision, const struct shell *shell,
                                      const struct cancel *cancel);
