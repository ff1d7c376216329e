#include "front/question.h"

#include <termios.h>

#include "core/fd.h"
#include "core/mem.h"

#define CTRL_C '\003'
#define QUIET_MS 50
#define QUIET_PATIENCE_MS 1000
#define ATTEMPTS_MAX 5

/* A program could hide the question behind an unfinished sequence, invisible ink, another set of
 * characters or a frozen screen, or have it cut off at the margin. */
#define MAKE_LEGIBLE "\030\033\\\033[m\017\033(B\033[?2026l\033[?7h"

/* "y" is not among them: it could have been meant for a question of the program's own. */
static const struct {
    const char *word;
    enum gate_answer answer;
} answers[] = {
    {"o", GATE_ONCE},  {"once", GATE_ONCE},   {"a", GATE_ALWAYS},   {"always", GATE_ALWAYS},
    {"n", GATE_NEVER}, {"never", GATE_NEVER}, {"no", GATE_NOT_NOW}, {"", GATE_NOT_NOW},
};

bool question_is_possible(void) {
    return isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
}

/* A job in the background would be stopped for touching the terminal. */
static bool is_in_foreground(void) {
    pid_t group = tcgetpgrp(STDIN_FILENO);

    return group < 0 || group == getpgrp();
}

/* Answers to what was written may still be on their way. */
static void discard_input(struct termios modes, const struct cancel *cancel) {
    int64_t deadline_ms = clock_deadline_ms(QUIET_PATIENCE_MS);

    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    tcsetattr(STDIN_FILENO, TCSADRAIN, &modes);
    do {
        tcflush(STDIN_FILENO, TCIFLUSH);
    } while (clock_now_ms() < deadline_ms &&
             cancel_poll(cancel, &(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1,
                         clock_deadline_ms(QUIET_MS), &(struct err){0}) > 0);
    tcflush(STDIN_FILENO, TCIFLUSH);
}

/* On a terminal that is lent, Ctrl-C is the program's: it ends the line, and sends us no signal. */
static void take_lines(struct termios modes, bool is_lent) {
    modes.c_iflag |= ICRNL;
    modes.c_oflag |= OPOST | ONLCR;
    modes.c_lflag |= ICANON | ECHO | ECHOE | ECHOCTL;
    modes.c_cc[VEOL] = is_lent ? CTRL_C : _POSIX_VDISABLE;
    tcsetattr(STDIN_FILENO, TCSANOW, &modes);
}

/* -EAGAIN if the line is no answer. */
static int read_answer(struct console *console, const struct cancel *cancel, struct err *e) {
    SCOPED(buf) struct buf line = BUF_INIT(4 * KIB); /* the longest that a terminal gives */

    if (cancel_poll(cancel, &(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, CLOCK_NEVER, e) < 0) {
        return e->code;
    }
    fd_read(STDIN_FILENO, &line, line.max);
    if (!span_ends(buf_span(&line), "\n")) {
        return strchr(buf_text(&line), CTRL_C) ? GATE_REFUSED_BY_CTRL_C : GATE_NOT_NOW;
    }
    console->mid_line[STDERR_FILENO] = false; /* the terminal echoed the newline */
    for (size_t i = 0; i < COUNT(answers); i++) {
        if (span_is_nocase(span_trim(buf_span(&line)), answers[i].word)) {
            return (int)answers[i].answer;
        }
    }
    return -EAGAIN;
}

static int converse(struct console *console, const char *target, const struct cancel *cancel,
                    struct err *e) {
    SCOPED(mem)
    char *question =
        xasprintf("hutch: allow %s? [o]nce, [a]lways, [n]ever; Enter refuses: ", target);
    int answer = -EAGAIN;

    for (int attempt = 0; attempt < ATTEMPTS_MAX && answer == -EAGAIN; attempt++) {
        console_end_line(console, STDERR_FILENO);
        console_write(console, STDERR_FILENO, STYLE_BOLD, span_of(question));
        answer = read_answer(console, cancel, e);
    }
    console_end_line(console, STDERR_FILENO);
    return answer == -EAGAIN ? GATE_NOT_NOW : answer;
}

int question_ask(struct console *console, const char *target, const struct cancel *cancel,
                 struct err *e) {
    struct termios found;

    if (!is_in_foreground() || tcgetattr(STDIN_FILENO, &found) < 0) {
        return GATE_NOT_NOW;
    }
    if (console->is_exposed && console->is_terminal) {
        fd_write_all(STDERR_FILENO, span_of(MAKE_LEGIBLE));
    }
    discard_input(found, cancel);
    take_lines(found, console->is_raw);
    int answer = converse(console, target, cancel, e);
    tcsetattr(STDIN_FILENO, TCSANOW, &found);
    return answer;
}
