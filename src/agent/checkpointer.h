/*
 * checkpointer.h - whoever notes what the agent changes, so that it can be shown and taken back.
 *
 * A stretch runs from the first call of a batch that may change something to the batch's end. A
 * question to the user ends it early, since what changes during the wait is the user's.
 */
#pragma once

#include "base/cancel.h"

/* Zeroed to note nothing. */
struct checkpointer {
    /* Before each such call. `path` is the one file inside that it writes, or NULL if it could be
     * any. Fails only if it is cancelled, and the call must then not run. */
    int (*begin)(void *context, const char *path, const struct cancel *cancel, struct err *e);

    /* Ends the stretch, if there is one, even once `cancel` has fired. */
    void (*end)(void *context, const struct cancel *cancel);
    void *context;
};

static inline int checkpointer_begin(const struct checkpointer *checkpointer, const char *path,
                                     const struct cancel *cancel, struct err *e) {
    return checkpointer->begin ? checkpointer->begin(checkpointer->context, path, cancel, e) : 0;
}

static inline void checkpointer_end(const struct checkpointer *checkpointer,
                                    const struct cancel *cancel) {
    if (checkpointer->end) {
        checkpointer->end(checkpointer->context, cancel);
    }
}
