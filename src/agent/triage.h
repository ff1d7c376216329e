/*
 * triage.h - what a compaction does with each message. Nothing here asks a model or does I/O.
 *
 * The shorter history holds the user's tasks and what is lasting, then a summary, then the latest
 * turns. A turn is a reply with all that follows it, and stays or goes whole. A reply is never
 * changed, since its thinking may be signed.
 */
#pragma once

#include "agent/history.h"

#define TRIAGE_WHOLE UINT64_MAX
#define TRIAGE_REMOVED 0

/* All sizes are weights, as in gauge.h. */
struct triage {
    const struct history *history;
    uint64_t *caps;          /* for each message: one of the two above, or what it is cut to */
    size_t tail;             /* where the turns that stay begin */
    uint64_t summary_weight; /* the most for the summary; 0 if there is to be no new one */
    bool is_squeezed;        /* there was no room for all earlier tasks and all that is lasting */
};

/* `room` is what may follow the system message before the next compaction is due. The triage leaves
 * a good part of it free. The latest task stays whole, whatever its size. */
struct triage triage_make(const struct history *history, uint64_t room);
void triage_drop(struct triage *triage);

/* `summary` is NULL if the triage has none. */
void triage_apply(const struct triage *triage, const char *summary, struct history *out);
