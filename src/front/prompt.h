/*
 * prompt.h - `hutch`: a conversation, one prompt to a line, from a terminal or a pipe.
 *
 * On a terminal, Ctrl-C stops the turn, and a turn that fails leaves the conversation open. With a
 * pipe, either ends it, and a line that is no known command is a prompt even if it looks like one.
 */
#pragma once

#include "config/option.h"

/* Returns the exit code. */
int prompt_run(const struct settings *settings);
