/*
 * tui.h - a conversation on a terminal that can be drawn on.
 *
 * The calling thread reads the keys and the signals, and paints (desk.h). The conversation runs
 * beside it (talk.h), an errand at a time.
 */
#pragma once

#include "config/option.h"

/* Returns the exit code. terminal_is_capable() must hold. */
int tui_run(const struct settings *settings);
