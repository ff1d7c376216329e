/*
 * commands.h - the /commands of the terminal UI: its own, and those of front/slash.h.
 */
#pragma once

#include "front/tui/talk.h"

/* On the conversation's side. It shows what the command has to say, but not a failure. */
int commands_run(struct talk *talk, struct span name, struct span operands, struct err *e);

/* As a completer's, for a word that starts with a slash. */
void commands_complete(const char *word, struct strv *words, struct strv *hints);
