#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/text.h"
#include "cli/common.h"
#include "cli/completion.h"
#include "cli/help.h"
#include "config/settings.h"
#include "core/fd.h"
#include "keeper/keeper.h"
#include "mcp/tether.h"
#include "sandbox/sandbox.h"

static int unknown_command(const char *word, struct err *e) {
    struct nearest nearest = {.word = word};

    for (size_t i = 0; commands[i] && !strchr(word, ' '); i++) {
        nearest_offer(&nearest, commands[i]->name);
    }
    if (nearest.best) {
        return err_set(e, -EINVAL, "unknown command \"%s\". Did you mean %s?", word, nearest.best);
    }
    return err_set(e, -EINVAL,
                   "unknown command \"%.60s\". To give a task, use: hutch run \"TASK\". See `hutch "
                   "--help`",
                   word);
}

static int check_usage(const struct command *command, const struct flags *flags,
                       const struct strv *operands, struct err *e) {
    for (size_t i = 0; i < flags->count; i++) {
        const struct option *option = flags->items[i].option;
        if (!command_takes(command, option)) {
            return err_set(e, -EINVAL, "--%s is not an option of `hutch %s`. See `hutch %s --help`",
                           option->name, command->name, command->name);
        }
    }
    if (operands->count > 0 && !command->operands) {
        return err_set(e, -EINVAL, "`hutch %s` takes options only, not \"%s\"", command->name,
                       operands->items[0]);
    }
    return 0;
}

static int refuse(const struct command *command, const struct flags *flags, const struct err *why) {
    return command && command->refuse ? command->refuse(flags, why) : cli_refuse(why);
}

static int run_command_line(char *const argv[]) {
    SCOPED(flags) struct flags flags = {0};
    SCOPED(settings) struct settings settings = SETTINGS_INIT;
    struct err e;

    int parsed = flags_parse(argv, command_exec.name, &flags, &e);
    struct strv operands = flags.words;
    bool asks_help = operands.count > 0 && strcmp(*operands.items, "help") == 0;
    operands = strv_after(operands, asks_help);
    const char *name = operands.count > 0 ? *operands.items : NULL;
    const struct command *command = name ? command_find(name) : commands[0];
    operands = strv_after(operands, 1);

    if (parsed == 0 && !command) {
        unknown_command(name, &e);
    }
    if (parsed < 0 || !command) {
        return refuse(command, &flags, &e);
    }
    if (flags_have(&flags, "version")) {
        puts("hutch " HUTCH_VERSION);
        return 0;
    }
    if (asks_help || flags_have(&flags, "help")) {
        name ? help_command(command) : help_overview();
        return 0;
    }
    if (check_usage(command, &flags, &operands, &e) < 0 ||
        (command->run ? settings_load : flags_apply)(&flags, &settings, &e) < 0) {
        return refuse(command, &flags, &e);
    }
    return command->run ? command->run(&settings, &operands)
                        : command->run_unloaded(&flags, &settings);
}

int main(int argc, char *argv[]) {
    if (!fd_fill_stdio()) {
        abort();
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL); /* ignored, as some parents leave it, it would hide exit statuses */
    if (argc == 2 && strcmp(argv[1], SANDBOX_KEEPER_COMMAND) == 0 &&
        isfdtype(SANDBOX_LEASE_FD, S_IFSOCK) > 0) {
        return keeper_main(SANDBOX_LEASE_FD);
    }
    if (argc > 2 && strcmp(argv[1], TETHER_COMMAND) == 0 &&
        isfdtype(TETHER_LEASE_FD, S_IFSOCK) > 0) {
        return tether_main(argv + 2);
    }
    if (argc > 2 && strcmp(argv[1], COMPLETION_QUERY) == 0) {
        return completion_answer(argv + 2, (size_t)argc - 2);
    }
    return run_command_line(argv + (argc > 0));
}
