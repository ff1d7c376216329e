/*
 * headless.h - `hutch run`: one task, with the answer or its JSON on stdout and all else on stderr.
 */
#pragma once

#include "session/session.h"

#define HEADLESS_TASK_MAX (4 * MIB)

/* The task is the words, then the settings' task file. Returns the exit code. */
int headless_run(const struct settings *settings, const struct strv *words);

/* The two steps of that which print nothing. The first adds the task file to the words in `task`,
 * and refuses a task that is empty. The second does that, opens the session, asks and ends it. */
int headless_read_task(const struct settings *settings, const struct cancel *cancel,
                       struct buf *task, struct err *e);
void headless_work(const struct settings *settings, struct buf *task, struct event_sink sink,
                   const struct cancel *cancel, struct session *session, struct outcome *outcome);

/* Reports a usage error in the form that was asked for. Returns the exit code. */
int headless_refuse(const struct err *why, bool json, bool events);
