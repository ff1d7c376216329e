/*
 * question.h - ask the person at the terminal whether the sandbox may reach a host.
 *
 * A program inside may have been writing to the same terminal, and output can make a terminal type.
 * So what is pending is thrown away first, and only a whole line that is exactly an answer counts.
 */
#pragma once

#include "front/console.h"
#include "sandbox/gate.h"

/* Whether both stdin and stderr are terminals. */
bool question_is_possible(void);

/* As the `ask` of a struct observer. The terminal is left in the modes that it was found in. */
int question_ask(struct console *console, const char *target, const struct cancel *cancel,
                 struct err *e);
