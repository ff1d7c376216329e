#include "cli/command.h"
#include "cli/common.h"
#include "config/settings.h"
#include "front/acp/switchboard.h"
#include "front/acp/wrap/wrap.h"
#include "front/prompt.h"

/* Our own agent loads the settings for each session, whose folder only the editor knows. */
static int run(const struct flags *flags, const struct settings *asked) {
    SCOPED(settings) struct settings settings = SETTINGS_INIT;
    struct strv program = strv_after(flags->words, 1);
    bool wraps = program.count > 0;
    struct err e;

    if (!wraps && !asked->dry_run) {
        return switchboard_run(flags);
    }
    if ((wraps && wrap_check_flags(flags, &e) < 0) || settings_load(flags, &settings, &e) < 0) {
        return cli_refuse(&e);
    }
    return wraps ? wrap_run(&settings, &program) : prompt_run(&settings);
}

const struct command command_acp = {
    .name = "acp",
    .operands = "[-- CMD [ARG...]]",
    .summary = "be an editor's agent, by the Agent Client Protocol",
    .details = "Speaks on stdin and stdout. Each session has a sandbox on its own folder.\n"
               "With CMD, that ACP agent runs in the sandbox in place of hutch's own.",
    .groups = OPTIONS_SANDBOX | OPTIONS_NETWORK | OPTIONS_MODEL | OPTIONS_EXTEND | OPTIONS_AGENT |
              OPTIONS_TIME,
    .run_unloaded = run,
};
