/*
 * bash.h - the bash tool's work, for others that run a command and show a model how it went.
 */
#pragma once

#include "tools/tool.h"

#define BASH_STATUS_TIMEOUT 124

/* How much of a command's output is passed on while it runs. */
#define BASH_PROGRESS_MAX (256 * KIB)

/* Adds the output to `out`, after a failure too, and then a line on how it ended unless that was
 * well. A command that fails or times out is no failure of this function. */
int bash_run(const struct tool_context *context, const char *command, int64_t timeout_ms,
             struct buf *out, uint32_t *status, struct err *e);

/* Adds a line on each target that the gate refused or could not reach. */
void bash_add_mishaps(const struct tool_context *context, const struct mishaps *mishaps,
                      struct buf *out);
