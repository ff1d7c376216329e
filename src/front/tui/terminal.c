#include "front/tui/terminal.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "base/cancel.h"
#include "base/paths.h"
#include "base/signals.h"
#include "core/fd.h"
#include "front/console.h"

#define MARK_PASTES "\033[?2004h"

/* Also undoes what a frame that was cut short has left on. */
#define RESTORE "\033[?2004l\033[?2026l\033[?7h\033[?25h"

#define STALL_PATIENCE_MS 200

/* For the handler of fatal signals. */
static struct {
    pid_t pid;
    int output_fd;
    volatile sig_atomic_t knows_modes;
    struct termios modes;
    struct sigaction actions[NSIG];
} found;

bool terminal_is_capable(void) {
    return isatty(STDIN_FILENO) && console_open(false).is_terminal && console_open(false).shared;
}

static bool is_in_background(void) {
    pid_t group = tcgetpgrp(STDIN_FILENO);

    return group > 0 && group != getpgrp();
}

/* A fault happens again on the return, and so reaches a sanitizer's handler with its details. */
static void rescue(int number, siginfo_t *info, void *unused) {
    bool is_fault = (number == SIGSEGV || number == SIGBUS) && info->si_code > 0;

    (void)unused;
    if (found.knows_modes && getpid() == found.pid && !is_in_background()) {
        static const char parting[] = RESTORE "\r\n\033[J";
        ssize_t put = write(found.output_fd, parting, sizeof parting - 1);
        (void)put;
        tcsetattr(STDIN_FILENO, TCSANOW, &found.modes);
    }
    sigaction(number, &found.actions[number], NULL);
    if (!is_fault) {
        raise(number);
    }
}

static void guard_against_death(int output_fd) {
    static const int fatal[] = {SIGQUIT, SIGILL,  SIGTRAP,   SIGABRT, SIGBUS,  SIGFPE,
                                SIGSEGV, SIGSYS,  SIGUSR1,   SIGUSR2, SIGALRM, SIGXCPU,
                                SIGXFSZ, SIGPROF, SIGVTALRM, SIGIO,   SIGPWR};
    const struct sigaction action = {.sa_sigaction = rescue, .sa_flags = SA_SIGINFO | SA_ONSTACK};

    found.pid = getpid();
    found.output_fd = output_fd;
    for (size_t i = 0; i < COUNT(fatal); i++) {
        sigaction(fatal[i], NULL, &found.actions[fatal[i]]);
        if (found.actions[fatal[i]].sa_handler != SIG_IGN) {
            sigaction(fatal[i], &action, NULL);
        }
    }
}

/* Opened anew, since the shell shares stdout's flags. After su that is not allowed. */
static int open_output(void) {
    int fd = open("/proc/self/fd/1", O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);

    return fd >= 0 ? fd : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
}

/* No terminal can be asked. These two are the ones in use that cut their lines off instead. */
static bool reflows(void) {
    const char *kind = paths_getenv("TERM");

    return !kind || !(strcmp(kind, "linux") == 0 ||
                      (paths_getenv("XTERM_VERSION") && span_starts(span_of(kind), "xterm")));
}

struct terminal terminal_open(void) {
    struct terminal terminal = {
        .output_fd = open_output(),
        .endings_fd = signals_watch_endings(),
        .resize_fd = signals_watch(SIGWINCH),
        .stop_fd = signals_watch(SIGTSTP),
        .continue_fd = signals_watch(SIGCONT),
        .has_colours = console_open(false).colours,
        .reflows = reflows(),
    };

    guard_against_death(terminal.output_fd);
    terminal_measure(&terminal);
    return terminal;
}

void terminal_drop(struct terminal *terminal) {
    terminal_release(terminal);
    found.knows_modes = false;
    fd_drop(&terminal->output_fd);
}

/* In the background, the kernel answers tcdrain() by stopping the job. */
static bool await_foreground(const struct terminal *terminal) {
    const struct cancel ending = {terminal->endings_fd, CLOCK_NEVER};

    while (is_in_background()) {
        if (cancel_check(&ending, &(struct err){0}) < 0 || tcdrain(STDIN_FILENO) == 0 ||
            errno != EINTR) {
            return false;
        }
    }
    return true;
}

bool terminal_take(struct terminal *terminal) {
    terminal->is_taken = false;
    if (!await_foreground(terminal) ||
        (!found.knows_modes && tcgetattr(STDIN_FILENO, &found.modes) < 0)) {
        return false;
    }
    struct termios modes = found.modes;
    int waiting = 0;

    found.knows_modes = true;
    cfmakeraw(&modes);
    modes.c_oflag |= OPOST | ONLCR;
    if (tcsetattr(STDIN_FILENO, TCSANOW, &modes) < 0) {
        return false;
    }
    ioctl(STDIN_FILENO, FIONREAD, &waiting);
    terminal->early_bytes = (size_t)waiting;
    signals_take(terminal->continue_fd);
    terminal_write(terminal, span_of(MARK_PASTES));
    terminal->is_taken = true;
    return true;
}

void terminal_release(struct terminal *terminal) {
    if (terminal->is_taken && !is_in_background()) {
        terminal_write(terminal, span_of(RESTORE));
        tcsetattr(STDIN_FILENO, TCSANOW, &found.modes);
    }
    terminal->is_taken = false;
}

bool terminal_was_seized(const struct terminal *terminal) {
    struct termios modes;

    return terminal->is_taken && (is_in_background() || tcgetattr(STDIN_FILENO, &modes) < 0 ||
                                  (modes.c_lflag & (ICANON | ISIG)));
}

void terminal_suspend(struct terminal *terminal) {
    struct sigaction watching;

    terminal_release(terminal);
    found.knows_modes = false; /* the user may change them meanwhile */
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &watching);
    raise(SIGTSTP);
    sigaction(SIGTSTP, &watching, NULL);
}

/* In the modes that it was found in, Enter gave a newline. */
ssize_t terminal_read(struct terminal *terminal, char *bytes, size_t size) {
    ssize_t got = read(STDIN_FILENO, bytes, size);

    for (ssize_t i = 0; i < got && terminal->early_bytes > 0; i++, terminal->early_bytes--) {
        bytes[i] = (char)(bytes[i] == '\n' ? '\r' : bytes[i]);
    }
    return got;
}

void terminal_measure(struct terminal *terminal) {
    struct winsize size = {0};

    ioctl(terminal->output_fd, TIOCGWINSZ, &size);
    terminal->rows = size.ws_row ? size.ws_row : 24;
    terminal->columns = size.ws_col ? size.ws_col : 80;
}

static bool await_room(struct terminal *terminal) {
    const struct cancel ending = {terminal->endings_fd, CLOCK_NEVER};
    struct pollfd output = {terminal->output_fd, POLLOUT, 0};

    if (!terminal->is_ending &&
        cancel_poll(&ending, &output, 1, CLOCK_NEVER, &(struct err){0}) > 0) {
        return true;
    }
    terminal->has_stalled = poll(&output, 1, terminal->has_stalled ? 0 : STALL_PATIENCE_MS) == 0;
    return !terminal->has_stalled;
}

void terminal_write(struct terminal *terminal, struct span bytes) {
    while (bytes.len > 0) {
        ssize_t put = write(terminal->output_fd, bytes.ptr, bytes.len);
        if (put < 0 && ((errno != EAGAIN && errno != EINTR) || !await_room(terminal))) {
            return;
        }
        span_shift(&bytes, (size_t)MAX(put, 0));
    }
}
