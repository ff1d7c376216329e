#include "agent/status.h"
#include "base/signals.h"
#include "cli/command.h"
#include "front/console.h"
#include "serve/rpc/options.h"
#include "serve/rpc/server.h"

static int run(const struct flags *flags, const struct settings *asked) {
    struct console console = console_open(asked->verbose);
    int signals_fd = signals_watch_endings();
    struct err e;

    int r = asked->dry_run ? 0 : rpc_serve(flags, signals_fd, &e);
    if (r < 0 && !cancel_is_cause(r)) {
        console_error(&console, e.msg);
    }
    enum status failure = r == RPC_PROTOCOL ? STATUS_USAGE_ERROR : STATUS_SANDBOX_ERROR;
    return status_exit_code(r < 0 ? status_of_failure(r, failure) : STATUS_DONE,
                            signals_take(signals_fd));
}

const struct command command_rpc = {
    .name = "rpc",
    .summary = "serve sandboxes to a program, such as the Python package",
    .details = "Speaks hutch's own protocol on stdin and stdout. The options are defaults for each "
               "sandbox.",
    .groups = RPC_OPTION_GROUPS,
    .run_unloaded = run,
};
