#include "cli/common.h"

#include "agent/status.h"
#include "base/signals.h"
#include "config/settings.h"

int cli_find_project(const struct settings *asked, char **out, struct err *e) {
    const char *given = settings_working_dir(asked);

    *out = realpath(given, NULL);
    return *out ? 0 : err_sys(e, "%s", given);
}

int cli_check_printed(bool printed, struct err *e) {
    return printed ? 0 : err_set(e, -EPIPE, "cannot write to stdout: %s", strerror(errno));
}

int cli_refuse(const struct err *why) {
    struct console console = console_open(false);

    console_error(&console, why->msg);
    return status_exit_code(STATUS_USAGE_ERROR, 0);
}

int cli_fail(struct console *console, const struct cancel *cancel, const struct err *why,
             int exit_code) {
    if (why->code == CANCEL_INTERRUPTED) {
        return status_exit_code(STATUS_INTERRUPTED, signals_take(cancel->fd));
    }
    console_error(console, why->msg);
    return exit_code;
}
