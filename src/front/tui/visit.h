/*
 * visit.h - /shell: the user's terminal, lent to a shell in the sandbox.
 *
 * Meanwhile that shell's output reaches the terminal as it is, so questions are asked as `hutch
 * exec` asks them. What it makes the terminal type is thrown away.
 */
#pragma once

#include "front/tui/talk.h"

/* Returns once the shell has ended. Its status is no failure. */
int visit_sandbox(struct talk *talk, struct err *e);
