/*
 * command.h - hutch's commands. Each is one file, and one row of the table in command.c.
 */
#pragma once

#include "config/flags.h"

struct command {
    const char *name;
    const char *operands; /* for the help; NULL if it takes none */
    const char *summary;
    const char *details; /* more for its own help, or NULL */
    unsigned groups;     /* of the options that it takes, besides the general ones */
    bool lists_keys;     /* in its help */

    /* Its own words for an option that several commands share. */
    struct {
        const char *option, *help;
    } meanings[3];

    /* Both return the exit code. `refuse` reports a usage error; NULL for the ordinary way. */
    int (*run)(const struct settings *settings, const struct strv *operands);
    int (*refuse)(const struct flags *flags, const struct err *why);

    /* In place of `run`, for a command that must work when the settings do not load. `asked` holds
     * what the flags say, and nothing else. */
    int (*run_unloaded)(const struct flags *flags, const struct settings *asked);
};

extern const struct command command_tui, command_run, command_batch, command_exec, command_acp,
    command_mcp, command_rpc, command_diff, command_apply, command_undo, command_session,
    command_sandbox, command_cp, command_prune, command_net, command_image, command_doctor,
    command_models, command_config, command_trust, command_completion;

/* Ends with NULL. The first is what runs when none is named. */
extern const struct command *const commands[];

const struct command *command_find(const char *name);

bool command_takes(const struct command *command, const struct option *option);

/* The option's help, in this command's own words if it has any. */
const char *command_explain(const struct command *command, const struct option *option);
