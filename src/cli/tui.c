#include "front/tui/tui.h"
#include "cli/command.h"
#include "front/prompt.h"
#include "front/tui/terminal.h"

static int run(const struct settings *settings, const struct strv *operands) {
    (void)operands;
    return terminal_is_capable() && !settings->dry_run ? tui_run(settings) : prompt_run(settings);
}

const struct command command_tui = {
    .name = "tui",
    .summary = "talk with the agent; this is what plain `hutch` does",
    .details = "With piped input, each line is a prompt. --max-turns and --timeout hold for each.",
    .groups = OPTIONS_SANDBOX | OPTIONS_NETWORK | OPTIONS_MODEL | OPTIONS_EXTEND | OPTIONS_AGENT |
              OPTIONS_TIME | OPTIONS_RESUME,
    .run = run,
};
