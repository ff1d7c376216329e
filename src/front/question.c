#include "front/question.h"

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
    {"o", GATE_ONCE},        {"once", GATE_ONCE},  {"a", GATE_ALWAYS},
    {"always", GATE_ALWAYS}, {"v", GATE_NEVER},    {"never", GATE_NEVER},
    {"n", GATE_NOT_NOW},     {"no", GATE_NOT_NOW}, {"", GATE_NOT_NOW},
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

bool question_begin(struct console *console, struct termios *found, const struct cancel *cancel) {
    if (!is_in_foreground() || tcgetattr(STDIN_FILENO, found) < 0) {
        return false;
    }
    if (console->is_exposed && console->is_terminal) {
        fd_write_all(STDERR_FILENO, span_of(MAKE_LEGIBLE));
    }
    discard_input(*found, cancel);
    take_lines(*found, console->is_raw);
    return true;
}

int question_read(struct console *console, const char *question, struct buf *line,
                  const struct cancel *cancel, struct err *e) {
    console_end_line(console, STDERR_FILENO);
    console_write(console, STDERR_FILENO, STYLE_BOLD, span_of(question));
    if (cancel_poll(cancel, &(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, CLOCK_NEVER, e) < 0) {
        return e->code;
    }
    fd_read(STDIN_FILENO, line, line->max);
    if (span_ends(buf_span(line), "\n")) {
        console->mid_line[STDERR_FILENO] = false; /* the terminal echoed the newline */
    }
    return 0;
}

void question_end(struct console *console, const struct termios *found) {
    console_end_line(console, STDERR_FILENO);
    tcsetattr(STDIN_FILENO, TCSANOW, found);
}

/* -EAGAIN if the line is no answer. */
static int read_answer(struct console *console, const char *question, const struct cancel *cancel,
                       struct err *e) {
    SCOPED(buf) struct buf line = BUF_INIT(QUESTION_LINE_MAX);

    if (question_read(console, question, &line, cancel, e) < 0) {
        return e->code;
    }
    if (!span_ends(buf_span(&line), "\n")) {
        return strchr(buf_text(&line), CTRL_C) ? GATE_REFUSED_BY_CTRL_C : GATE_NOT_NOW;
    }
    for (size_t i = 0; i < COUNT(answers); i++) {
        if (span_is_nocase(span_trim(buf_span(&line)), answers[i].word)) {
            return (int)answers[i].answer;
        }
    }
    return -EAGAIN;
}

int question_ask(struct console *console, const char *target, const struct cancel *cancel,
                 struct err *e) {
    SCOPED(mem)
    char *question =
        xasprintf("hutch: allow %s? [o]nce, [a]lways, [n]o, ne[v]er; Enter refuses: ", target);
    struct termios found;
    int answer = -EAGAIN;

    if (!question_begin(console, &found, cancel)) {
        return GATE_NOT_NOW;
    }
    for (int attempt = 0; attempt < ATTEMPTS_MAX && answer == -EAGAIN; attempt++) {
        answer = read_answer(console, question, cancel, e);
    }
    question_end(console, &found);
    return answer == -EAGAIN ? GATE_NOT_NOW : answer;
}
