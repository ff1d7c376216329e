#include "cli/command.h"

const struct command *const commands[] = {&command_tui,        &command_run,
                                          &command_exec,       &command_batch,
                                          &command_acp,        &command_mcp,
                                          &command_rpc,        &command_diff,
                                          &command_apply,      &command_undo,
                                          &command_session,    &command_sandbox,
                                          &command_cp,         &command_net,
                                          &command_image,      &command_prune,
                                          &command_doctor,     &command_models,
                                          &command_config,     &command_trust,
                                          &command_completion, NULL};

const struct command *command_find(const char *name) {
    const struct command *const *command = commands;

    while (*command && strcmp((*command)->name, name) != 0) {
        command++;
    }
    return *command;
}

bool command_takes(const struct command *command, const struct option *option) {
    return option->groups & (command->groups | OPTIONS_GENERAL);
}

const char *command_explain(const struct command *command, const struct option *option) {
    for (size_t i = 0; i < COUNT(command->meanings) && command->meanings[i].option; i++) {
        if (strcmp(command->meanings[i].option, option->name) == 0) {
            return command->meanings[i].help;
        }
    }
    return option->help;
}
