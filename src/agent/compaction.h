/*
 * compaction.h - keeps the prompt within the model's window.
 *
 * triage.h says what stays. The model summarises the rest, in a request that is sized to fit; if
 * that fails, a digest stands in. A compaction that would gain nothing changes nothing.
 */
#pragma once

#include "agent/run.h"

/* Compacts if the window is nearly full. Fails if the task cannot fit at all. */
int compaction_check(struct run *run, struct err *e);

/* Compacts, however full the window is. */
int compaction_force(struct run *run, struct err *e);

/* The server has refused the prompt as too long, in the words of `e`. Fails unless it is now
 * shorter. */
int compaction_recover(struct run *run, struct err *e);

/* The server has answered the prompt as it stands. */
void compaction_note_reply(struct run *run, const struct model_reply *reply);

/* What the prompt leaves for a reply; 0 while the window is unknown. */
uint64_t compaction_room_tokens(const struct run *run);
