/*
 * calls.h - runs the calls of one reply, and keeps a result for each.
 *
 * They run in order, but neighbours that only read run at once, on threads. Events and results come
 * in order all the same, and from the caller's thread.
 */
#pragma once

#include "agent/run.h"

/* A tool's failure is news for the model. This fails only for a cancel, the recorder, or a sandbox
 * that was lost and could not be replaced. */
int calls_run(struct run *run, const struct tool_call *calls, size_t count, struct err *e);
