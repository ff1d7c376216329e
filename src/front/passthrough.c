#include "front/passthrough.h"

#include <signal.h>

#include "agent/status.h"
#include "base/signals.h"
#include "front/loan.h"
#include "front/question.h"
#include "front/refusals.h"
#include "session/bare.h"

#define CANNOT_RUN 126
#define NOT_FOUND 127

struct passthrough {
    struct loan loan;
    struct refusals refusals;
};

static void tell(void *context, const struct gate_record *record) {
    struct passthrough *passthrough = context;

    refusals_tell(&passthrough->refusals, &passthrough->loan.console, record);
}

static int ask(void *context, const char *target, const struct cancel *cancel, struct err *e) {
    return question_ask(&((struct passthrough *)context)->loan.console, target, cancel, e);
}

int passthrough_failure_status(int code) {
    return code == -ENOENT ? NOT_FOUND : code == -ENOEXEC ? CANNOT_RUN : PASSTHROUGH_OWN_FAILURE;
}

static int exit_code(struct passthrough *passthrough, bool has_run,
                     const struct exec_result *result, const struct err *failure) {
    struct console *console = &passthrough->loan.console;
    int code = failure->code;

    if (code == -EPIPE) {
        return 128 + SIGPIPE; /* as the program would have ended, and as silently */
    }
    loan_caught_signal(&passthrough->loan);
    if (passthrough->loan.signal_number) {
        bool chose_status = result->ended && !result->reply.killed;
        return chose_status ? (int)result->reply.status : 128 + passthrough->loan.signal_number;
    }
    if (code == CANCEL_EXPIRED || code == -ENOBUFS) {
        console_error(console, "the time limit was reached; raise --timeout");
        return status_exit_code(STATUS_TIMEOUT, 0);
    }
    console_error(console, failure->msg);
    return has_run ? passthrough_failure_status(code) : PASSTHROUGH_OWN_FAILURE;
}

/* Easily done with double quotes. It is no error, since one may be searching for the value. */
static void warn_of_secrets(struct console *console, const struct project *project,
                            const struct strv *argv) {
    struct err why;

    for (size_t i = 0; i < argv->count; i++) {
        if (network_check_kept_out(&project->spec.gate, "the command", argv->items[i], &why) < 0) {
            console_error(console, why.msg);
            return;
        }
    }
}

static int run_program(struct passthrough *passthrough, const struct sandbox *sandbox,
                       const struct strv *argv) {
    SCOPED(exec_result) struct exec_result result = {0};
    struct err e;

    passthrough->loan.cwd = sandbox->guest.workspace;
    if (loan_run(&passthrough->loan, sandbox, argv, &result, &e) < 0) {
        return exit_code(passthrough, true, &result, &e);
    }
    if (*result.reply.exhausted) {
        console_error(&passthrough->loan.console, result.reply.exhausted);
    }
    return (int)(result.reply.status & 0xff);
}

static int check_attachable(const struct settings *settings, struct err *e) {
    for (const struct option *option = options; option < options + option_count; option++) {
        if (option_came_as_flag(option, settings) &&
            (option->groups & (OPTIONS_SANDBOX | OPTIONS_NETWORK)) && option != OPTION_OF(env) &&
            option != OPTION_OF(user)) {
            return err_set(e, -EINVAL, "--%s is for a new sandbox, and --id names one that runs",
                           option->name);
        }
    }
    return 0;
}

/* Whoever started the sandbox looks after its project. */
static int run_attached(struct passthrough *passthrough, const struct settings *settings,
                        const struct notifier *notifier, struct observer observer,
                        const struct strv *argv) {
    SCOPED(sandbox) struct sandbox *sandbox = NULL;
    SCOPED(strv) struct strv env = {0};
    struct err e;

    if (check_attachable(settings, &e) < 0 ||
        project_resolve_env(settings, notifier, &env, &e) < 0 ||
        project_attach(settings->id, notifier, &passthrough->loan.cancel, &sandbox, &e) < 0) {
        return exit_code(passthrough, false, &(struct exec_result){0}, &e);
    }
    for (size_t i = 0; i < env.count; i++) {
        strv_putenv(&sandbox->guest.env, env.items[i]);
    }
    /* In a variable or a file, it is meant for new sandboxes. */
    sandbox->user = option_came_as_flag(OPTION_OF(user), settings) ? settings->user : NULL;
    sandbox->observer = observer;
    return settings->dry_run ? 0 : run_program(passthrough, sandbox, argv);
}

/* The program is one turn of one call. A failure to keep its work outweighs its own status. */
static int run_and_keep(struct passthrough *passthrough, struct checkpoints *checkpoints,
                        const struct sandbox *sandbox, const struct strv *argv) {
    const struct checkpointer checkpointer = checkpoints_checkpointer(checkpoints);
    const struct cancel *cancel = &passthrough->loan.cancel;
    SCOPED(buf) struct buf no_news = BUF_INIT(0);
    struct err e;

    if (checkpoints_begin_turn(checkpoints, 0, &no_news, cancel, &e) < 0 ||
        checkpointer_begin(&checkpointer, NULL, cancel, &e) < 0) {
        return exit_code(passthrough, false, &(struct exec_result){0}, &e);
    }
    int code = run_program(passthrough, sandbox, argv);
    if (checkpoints_finish(checkpoints, cancel, &e) < 0) {
        console_error(&passthrough->loan.console, e.msg);
        return PASSTHROUGH_OWN_FAILURE;
    }
    return code;
}

int passthrough_run(const struct settings *settings, const struct strv *argv) {
    struct passthrough passthrough = {
        {{signals_watch_endings(), clock_deadline_ms(settings->timeout_ms)},
         .console = console_open(settings->verbose),
         .resize_fd = -1}};
    struct notifier notifier = {console_notice, &passthrough.loan.console};
    struct observer observer = {tell, question_is_possible() ? ask : NULL, &passthrough};
    SCOPED(bare) struct bare bare = {0};
    struct err e;

    if (settings->id) {
        return run_attached(&passthrough, settings, &notifier, observer, argv);
    }
    if (bare_prepare(&bare, settings, notifier, observer, &e) < 0) {
        return exit_code(&passthrough, false, &(struct exec_result){0}, &e);
    }
    warn_of_secrets(&passthrough.loan.console, &bare.project, argv);
    if (settings->dry_run) {
        return 0;
    }
    passthrough.refusals.hindrance = bare.project.network.hindrance;
    if (bare_start(&bare, CHECKPOINTS_COPY_ONLY, &passthrough.loan.cancel, &e) < 0) {
        return exit_code(&passthrough, false, &(struct exec_result){0}, &e);
    }
    return run_and_keep(&passthrough, &bare.checkpoints, bare.sandbox, argv);
}
