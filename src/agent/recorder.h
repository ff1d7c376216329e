/*
 * recorder.h - whoever keeps a conversation, so that it can be read and resumed.
 *
 * Each is told before the agent acts on it. A failure ends the run with STATUS_STORE_ERROR.
 */
#pragma once

#include "model/model.h"

/* Zeroed to keep nothing. */
struct recorder {
    /* A message is finished. `usage` is what an assistant's took, and otherwise NULL. */
    int (*add)(void *context, const struct message *message, const struct usage *usage,
               struct err *e);

    /* From now on these stand, after the system message, for all that came before. `usage` is what
     * the summary took. */
    int (*compact)(void *context, const struct message *messages, size_t count,
                   const struct usage *usage, struct err *e);
    void *context;
};
