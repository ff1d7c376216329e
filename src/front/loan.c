#include "front/loan.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "base/paths.h"
#include "base/signals.h"
#include "core/fd.h"

#define SIGNAL_GRACE_MS 2000
#define ANSWERBACK_MS 30

int loan_caught_signal(struct loan *loan) {
    if (!loan->signal_number) {
        loan->signal_number = signals_take(loan->cancel.fd);
    }
    return loan->signal_number ? loan->signal_number : SIGTERM;
}

static int caught_signal(void *loan) {
    return loan_caught_signal(loan);
}

/* A reader that has stalled must not keep us from a signal or the time limit. A pipe that polls as
 * writable takes PIPE_BUF bytes at least, and a signal cuts a longer write short. */
static int write_output(void *context, bool is_stderr, struct span bytes, struct err *e) {
    struct loan *loan = context;
    struct pollfd out = {is_stderr ? STDERR_FILENO : STDOUT_FILENO, POLLOUT, 0};
    size_t most = loan->cancel.deadline_ms == CLOCK_NEVER ? bytes.len : PIPE_BUF;

    console_note_output(&loan->console, out.fd, bytes);
    while (bytes.len > 0) {
        if (poll(&out, 1, 0) <= 0 &&
            cancel_poll(&loan->cancel, &out, 1,
                        loan->signal_number ? clock_now_ms() + SIGNAL_GRACE_MS : CLOCK_NEVER,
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

    exec->resize_fd = exec->resize_fd >= 0 ? exec->resize_fd : signals_watch(SIGWINCH);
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

int loan_run(struct loan *loan, const struct sandbox *sandbox, const struct strv *argv,
             struct exec_result *result, struct err *e) {
    SCOPED(exec)
    struct exec exec = {
        .request = {.cwd = loan->cwd, .has_input = true},
        .output = {write_output, loan},
        .input_fd = STDIN_FILENO,
        .resize_fd = loan->resize_fd,
        .grace_ms = SIGNAL_GRACE_MS,
        .stop_signal = caught_signal,
    };
    struct termios saved;

    strv_add_all(&exec.request.argv, argv);
    strv_add_all(&exec.request.env, &sandbox->guest.env);
    if (argv->count == 0) {
        strv_add(&exec.request.argv, *sandbox->guest.shell ? sandbox->guest.shell : "sh");
    }
    loan->console.is_raw = exec.request.terminal = lend_terminal(&exec, &saved);
    int r = sandbox_exec(sandbox, &exec, result, &loan->cancel, e);
    if (exec.request.terminal) {
        /* Output can make a terminal type an answer, which the user's shell must not get. */
        tcdrain(STDOUT_FILENO);
        poll(NULL, 0, ANSWERBACK_MS);
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved);
        loan->console.is_raw = false;
    }
    return r;
}
