#include "front/batch/batch.h"
#include "cli/command.h"

const struct command command_batch = {
    .name = "batch",
    .operands = "FILE",
    .summary = "do a file of tasks, several at a time",
    .details =
        "Each line of FILE is JSON, such as {\"id\": 1, \"task\": \"fix the tests\"}, with any\n"
        "options by their long names that do not widen the sandbox. A FILE of - is stdin.\n"
        "Each result is a line: that of `hutch run --json`, with the id and the patch.\n"
        "Exit codes: 0 every task is done, 1 some are not, 2 usage_error,\n"
        "128 + signal interrupted.",
    .groups = OPTIONS_SANDBOX | OPTIONS_NETWORK | OPTIONS_MODEL | OPTIONS_EXTEND | OPTIONS_AGENT |
              OPTIONS_TIME | OPTIONS_JSON | OPTIONS_BATCH,
    .meanings = {{"mount", "access to the project; with rw, tasks change it side by side (default: "
                           "copy; none in / or your home)"},
                 {"timeout", "stop a task after this long"},
                 {"json", "changes nothing, since results are always JSON"}},
    .run_unloaded = batch_run,
};
