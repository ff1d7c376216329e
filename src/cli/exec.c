#include "cli/command.h"
#include "front/console.h"
#include "front/passthrough.h"

/* The usual code for a usage error, 2, could be the program's. */
static int refuse(const struct flags *flags, const struct err *why) {
    struct console console = console_open(false);

    (void)flags;
    console_error(&console, why->msg);
    return PASSTHROUGH_OWN_FAILURE;
}

const struct command command_exec = {
    .name = "exec",
    .operands = "-- [CMD [ARG...]]",
    .summary = "run one program, or a shell, in a sandbox; no model",
    .details = "Exits with the program's status; 124 on timeout, 125 if hutch itself failed,\n"
               "126 if the program cannot be run, 127 if it is not found.",
    .groups = OPTIONS_SANDBOX | OPTIONS_NETWORK | OPTIONS_TIME | OPTIONS_ATTACH,
    .run = passthrough_run,
    .refuse = refuse,
};
