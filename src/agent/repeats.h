/*
 * repeats.h - notices a model that goes round in circles.
 *
 * Only a call with the same arguments and the same result counts as a repeat, and only in another
 * turn. Waiting for something looks like that too, so the model is told and never hindered.
 */
#pragma once

#include "model/message.h"

#define REPEATS_PERIOD_MAX 4

/* A zeroed struct has seen nothing. */
struct repeats {
    json_t *turns; /* the latest few, each an array of [name, arguments, result] */
    json_t *turn;  /* the one that is under way */
    unsigned streaks[REPEATS_PERIOD_MAX + 1]; /* turns in a row that equal the one so far back */
    unsigned since_failure;                   /* turns, from 1; 0 if there has been none */
    unsigned futile_turns; /* in a row, of a cycle that has a failure in it and waits for nothing */
};

struct repeat {
    const struct tool_call *call;
    bool is_error;
    bool ends_turn;
    int64_t took_ms;
};

void repeats_drop(struct repeats *repeats);

/* Adds a line to `result` if the model should hear of a repeat. */
void repeats_watch(struct repeats *repeats, const struct repeat *repeat, struct buf *result);
