#include "base/signals.h"
#include "cli/command.h"
#include "core/fd.h"
#include "front/console.h"
#include "serve/mcp_server.h"

static int run(const struct settings *settings, const struct strv *operands) {
    struct cancel cancel = {signals_watch_endings(), CLOCK_NEVER};
    struct console console = console_open(settings->verbose);
    struct notifier log = {console_notice_if_read, &console};
    struct err e;

    (void)operands;
    if (isatty(STDIN_FILENO) && !settings->dry_run) {
        notify(&log, NOTICE_INFO,
               "this waits for an MCP host on stdin; put the command in your host's settings. "
               "Ctrl-D ends it");
    }
    enum status status = mcp_serve(settings, log, &cancel, &e);
    int signal_number = signals_take(cancel.fd);
    if (status != STATUS_DONE) {
        notify(&log, NOTICE_INFO, "%s", e.msg);
    } else if (signal_number) {
        status = STATUS_INTERRUPTED;
    }
    return status_exit_code(status, signal_number);
}

const struct command command_mcp = {
    .name = "mcp",
    .summary = "offer the sandbox's tools to another agent, as an MCP server",
    .details = "Speaks on stdin and stdout. The sandbox starts with the first call.\n"
               "Hosts often start a server in / or in your home, so name the project with -w.",
    .groups = OPTIONS_SANDBOX | OPTIONS_NETWORK | OPTIONS_TOOLS,
    .meanings =
        {{"tools", "only these tools, between commas"},
         {"ask",
          "have the host ask you about each call of these; if it cannot, they are rejected"}},
    .run = run,
};
