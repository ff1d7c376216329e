#include "front/passthrough.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "agent/status.h"
#include "base/paths.h"
#include "base/signals.h"
#include "core/fd.h"
#include "front/question.h"
#include "front/refusals.h"
#include "sandbox/exec.h"
#include "session/bare.h"

#define SIGNAL_GRACE_MS 2000
#define ANSWERBACK_MS 30
#define CANNOT_RUN 126
#define NOT_FOUND 127

struct passthrough {
    struct cancel cancel;
    int signal_number; /* that we were sent */
    struct console console;
    struct refusals refusals;
};

static void tell(void *context, const struct gate_record *record) {
    struct passthrough *passthrough = context;

    refusals_tell(&passthrough->refusals, &passthrough->console, record);
}

static int ask(void *context, const char *target, const struct cancel *cancel, struct err *e) {
    return question_ask(&((struct passthrough *)context)->console, target, cancel, e);
}

static int caught_signal(void *context) {
    struct passthrough *passthrough = context;

    if (!passthrough->signal_number) {
        passthrough->signal_number = signals_take(passthrough->cancel.fd);
    }
    return passthrough->signal_number ? passthrough->signal_number : SIGTERM;
}

/* A reader that has stalled must not keep us from a signal or the time limit. A pipe that polls as
 * writable takes PIPE_BUF bytes at least, and a signal cuts a longer write short. */
static int write_output(void *context, bool is_stderr, struct span bytes, struct err *e) {
    struct passthrough *passthrough = context;
    struct pollfd out = {is_stderr ? STDERR_FILENO : STDOUT_FILENO, POLLOUT, 0};
    size_t most = passthrough->cancel.deadline_ms == CLOCK_NEVER ? bytes.len : PIPE_BUF;

    console_note_output(&passthrough->console, out.fd, bytes);
    while (bytes.len > 0) {
        if (poll(&out, 1, 0) <= 0 &&
            cancel_poll(&passthrough->cancel, &out, 1,
                        passthrough->signal_number ? clock_now_ms() + SIGNAL_GRACE_MS : CLOCK_NEVER,
                        e) <= 0) {
            return err_set(e, -ENOBUFS, "nothing reads the output");
        }
        ssize_t put = write(out.fd, bytes.ptr, MIN(bytes.len, most));
        if (put < 0 && errno != EINTR && errno != EAGAIN) {
            return err_sys(e, "write the output");
        }
        span_shift(&bytes, (size_t)MAX(put, 0));
    }
    return 0;
}

/* The terminal inside does the echoing and the line editing, and turns Ctrl-C into a signal. */
static bool lend_terminal(struct exec *exec, struct termios *saved) {
    struct winsize size = {0};

    if (!isatty(STDOUT_FILENO) || tcgetattr(STDIN_FILENO, saved) < 0) {
        return false;
    }
    struct termios raw = *saved;
    const char *kind = paths_getenv("TERM");

    exec->resize_fd = signals_watch(SIGWINCH);
    ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
    exec->request.rows = size.ws_row;
    exec->request.columns = size.ws_col;
    strv_setenv(&exec->request.env, "TERM", kind ? kind : "xterm");
    cfmakeraw(&raw);
    tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    return true;
}

static void exec_drop(struct exec *exec) {
    strv_drop(&exec->request.argv);
    strv_drop(&exec->request.env);
}

static int run_program(struct passthrough *passthrough, const struct sandbox *sandbox,
                       const struct strv *argv, struct exec_result *result, struct err *e) {
    SCOPED(exec)
    struct exec exec = {
        .request = {.cwd = GUEST_WORKSPACE, .has_input = true},
        .output = {write_output, passthrough},
        .input_fd = STDIN_FILENO,
        .grace_ms = SIGNAL_GRACE_MS,
        .stop_signal = caught_signal,
    };
    struct termios saved;

    strv_add_all(&exec.request.argv, argv);
    strv_add_all(&exec.request.env, &sandbox->guest.env);
    if (argv->count == 0) {
        strv_add(&exec.request.argv, *sandbox->guest.shell ? sandbox->guest.shell : "sh");
    }
    passthrough->console.is_raw = exec.request.terminal = lend_terminal(&exec, &saved);
    int r = sandbox_exec(sandbox, &exec, result, &passthrough->cancel, e);
    if (exec.request.terminal) {
        /* Output can make a terminal type an answer, which must not be left for the user's shell.
         */
        tcdrain(STDOUT_FILENO);
        poll(NULL, 0, ANSWERBACK_MS);
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved);
        passthrough->console.is_raw = false;
    }
    return r;
}

int passthrough_failure_status(int code) {
    return code == -ENOENT ? NOT_FOUND : code == -ENOEXEC ? CANNOT_RUN : PASSTHROUGH_OWN_FAILURE;
}

static int exit_code(struct passthrough *passthrough, bool has_run,
                     const struct exec_result *result, const struct err *failure) {
    struct console *console = &passthrough->console;
    int code = failure->code;

    if (code == -EPIPE) {
        return 128 + SIGPIPE; /* as the program would have ended, and as silently */
    }
    caught_signal(passthrough);
    if (passthrough->signal_number) {
        bool chose_status = result->ended && !result->reply.killed;
        return chose_status ? (int)result->reply.status : 128 + passthrough->signal_number;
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

/* The program is one turn of one call. A failure to keep its work outweighs its own status. */
static int run_and_keep(struct passthrough *passthrough, struct checkpoints *checkpoints,
                        const struct sandbox *sandbox, const struct strv *argv) {
    const struct checkpointer checkpointer = checkpoints_checkpointer(checkpoints);
    const struct cancel *cancel = &passthrough->cancel;
    SCOPED(exec_result) struct exec_result result = {0};
    SCOPED(buf) struct buf no_news = BUF_INIT(0);
    struct err e;

    if (checkpoints_begin_turn(checkpoints, 0, &no_news, cancel, &e) < 0 ||
        checkpointer_begin(&checkpointer, NULL, cancel, &e) < 0) {
        return exit_code(passthrough, false, &result, &e);
    }
    int r = run_program(passthrough, sandbox, argv, &result, &e);
    int code =
        r < 0 ? exit_code(passthrough, true, &result, &e) : (int)(result.reply.status & 0xff);
    if (r == 0 && *result.reply.exhausted) {
        console_error(&passthrough->console, result.reply.exhausted);
    }
    if (checkpoints_finish(checkpoints, cancel, &e) < 0) {
        console_error(&passthrough->console, e.msg);
        return PASSTHROUGH_OWN_FAILURE;
    }
    return code;
}

int passthrough_run(const struct settings *settings, const struct strv *argv) {
    struct passthrough passthrough = {
        {signals_watch_endings(), clock_deadline_ms(settings->timeout_ms)},
        .console = console_open(settings->verbose)};
    struct notifier notifier = {console_notice, &passthrough.console};
    struct observer observer = {tell, question_is_possible() ? ask : NULL, &passthrough};
    SCOPED(bare) struct bare bare = {0};
    struct err e;

    if (bare_prepare(&bare, settings, notifier, observer, &e) < 0) {
        return exit_code(&passthrough, false, &(struct exec_result){0}, &e);
    }
    warn_of_secrets(&passthrough.console, &bare.project, argv);
    if (settings->dry_run) {
        return 0;
    }
    passthrough.refusals.hindrance = bare.project.network.hindrance;
    if (bare_start(&bare, CHECKPOINTS_COPY_ONLY, &passthrough.cancel, &e) < 0) {
        return exit_code(&passthrough, false, &(struct exec_result){0}, &e);
    }
    return run_and_keep(&passthrough, &bare.checkpoints, bare.sandbox, argv);
}
