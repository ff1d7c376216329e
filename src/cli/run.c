#include "cli/command.h"
#include "front/headless.h"

static int refuse(const struct flags *flags, const struct err *why) {
    return headless_refuse(why, flags_have(flags, "json"), flags_have(flags, "events"));
}

const struct command command_run = {
    .name = "run",
    .operands = "TASK",
    .summary = "do one task and print the answer",
    .details = "Exit codes: 0 done, 1 check_failed, 2 usage_error, 3 max_turns, 4 model_error,\n"
               "5 invalid_output, 6 store_error, 124 timeout, 125 sandbox_error,\n"
               "128 + signal interrupted.",
    .groups = OPTIONS_SANDBOX | OPTIONS_NETWORK | OPTIONS_MODEL | OPTIONS_EXTEND | OPTIONS_AGENT |
              OPTIONS_TIME | OPTIONS_RESUME | OPTIONS_TASK | OPTIONS_JSON,
    .run = headless_run,
    .refuse = refuse,
};
