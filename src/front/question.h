/*
 * question.h - ask the person at the terminal, such as whether the sandbox may reach a host.
 *
 * A program inside may have been writing to the same terminal, and output can make a terminal type.
 * So what is pending is thrown away first, and only a whole line that is exactly an answer counts.
 */
#pragma once

#include <termios.h>

#include "front/console.h"
#include "sandbox/gate.h"

/* The longest line that a terminal gives. */
#define QUESTION_LINE_MAX (4 * KIB)

/* Whether both stdin and stderr are terminals. */
bool question_is_possible(void);

/* Makes the terminal ready for questions, and notes its modes. False if it cannot be used now. */
bool question_begin(struct console *console, struct termios *found, const struct cancel *cancel);

/* Adds the answer to `line`. It ends with a newline only if Enter was pressed. */
int question_read(struct console *console, const char *question, struct buf *line,
                  const struct cancel *cancel, struct err *e);

void question_end(struct console *console, const struct termios *found);

/* As the `ask` of a struct observer. The terminal is left in the modes that it was found in. */
int question_ask(struct console *console, const char *target, const struct cancel *cancel,
                 struct err *e);
