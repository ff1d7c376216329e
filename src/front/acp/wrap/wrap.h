/*
 * wrap.h - `hutch acp -- CMD`: another vendor's ACP agent in a sandbox, behind a relay.
 *
 * The agent is trusted no more than anything else inside. Its files and terminals are served there,
 * and what it says to the editor is written afresh, from a list of what is harmless.
 */
#pragma once

#include "config/flags.h"

/* Refuses the flags that only hutch's own agent could obey. */
int wrap_check_flags(const struct flags *flags, struct err *e);

/* Returns the exit code. */
int wrap_run(const struct settings *settings, const struct strv *argv);
