/*
 * switchboard.h - hutch as an editor's agent: version 1 of the Agent Client Protocol, on stdio.
 *
 * One thread reads, and hands each request to its session's thread (chat.h). Nothing here or there
 * calls the editor's fs or terminal methods, which act on the host.
 */
#pragma once

#include "config/flags.h"

/* Returns the exit code, once the editor or a signal has ended it and every sandbox is gone. */
int switchboard_run(const struct flags *flags);
