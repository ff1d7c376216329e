#include "cli/command.h"
#include "front/prompt.h"

static int run(const struct settings *settings, const struct strv *operands) {
    (void)operands;
    return prompt_run(settings);
}

const struct command command_tui = {
    .name = "tui",
    .summary = "talk with the agent; this is what plain `hutch` does",
    .details = "With piped input, each line is a prompt. --max-turns and --timeout hold for each.",
    .groups = OPTIONS_SANDBOX | OPTIONS_NETWORK | OPTIONS_MODEL | OPTIONS_EXTEND | OPTIONS_AGENT |
              OPTIONS_TIME | OPTIONS_RESUME,
    .run = run,
};
