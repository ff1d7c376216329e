/*
 * history.h - the conversation so far: its messages as they were recorded, whatever their order.
 *
 * Between compactions it only grows at its end, so a server's cache of it stays good.
 */
#pragma once

#include "agent/transcript.h"

struct history {
    struct message *messages; /* the first is the system's */
    size_t count;

    /* As in gauge.h. */
    uint64_t *weights;      /* of each message */
    uint64_t weight;        /* of all */
    uint64_t pinned_weight; /* of those that history_pins() */
    uint64_t task_weight;   /* of the latest task */

    struct transcript transcript;
    size_t mended; /* how many of the messages it has been given */
};

static inline bool history_pins(const struct message *message) {
    return message->mark == MARK_TASK || message->mark == MARK_LASTING ||
           message->mark == MARK_SURVEY;
}

void history_init(struct history *history, const char *system_prompt);
void history_drop(struct history *history);

/* Takes the message. Its calls stay where they are until the next compaction. */
const struct message *history_add(struct history *history, struct message *message);

/* What to send. The work is in proportion to what has been added since the last call. */
const struct transcript *history_mend(struct history *history);
