/*
 * prompt_commands.h - the plain prompt's slash commands: the shared ones, and its own.
 */
#pragma once

#include "front/console.h"
#include "front/switchover.h"

struct prompt_commands {
    struct console *console;
    struct session *session;
    struct switchover *switchover;
    bool is_closed; /* no conversation is open any more, so a failure is the end */
};

/* Whether the line names one. /exit is the caller's. */
bool prompt_commands_know(const char *line);

/* For a line that has the shape of a command, known or not. Its reply goes to stdout. */
enum status prompt_commands_run(struct prompt_commands *commands, const char *line,
                                const struct cancel *cancel, struct err *e);
