#include "front/tui/visit.h"

#include "front/loan.h"
#include "front/question.h"
#include "session/aside.h"

/* What a program may have left on: reports of the mouse and the focus, and keys in another form. */
#define STOP_REPORTS "\033[?1000l\033[?1002l\033[?1003l\033[?1006l\033[?1004l\033[?1l"

static void lend(struct talk *talk, struct narrator *narrator) {
    SCOPED(seat) struct desk *desk = desk_sit(talk->desk);

    story_note(&desk->story, INK_DIM, "A shell in the sandbox; exit or Ctrl-D comes back");
    desk_clear(desk);
    terminal_release(&desk->terminal);
    talk->narrator = narrator;
}

/* A question's preparations make the screen legible, and wait until nothing types any more. */
static void take_back(struct talk *talk, struct console *console) {
    SCOPED(seat) struct desk *desk = desk_sit(talk->desk);
    struct termios modes;

    terminal_write(&desk->terminal, span_of(STOP_REPORTS));
    if (question_begin(console, &modes, &(struct cancel){talk->stop_fd, CLOCK_NEVER})) {
        question_end(console, &modes);
    }
    talk->narrator = NULL;
    terminal_take(&desk->terminal);
}

static int run_shell(void *context, struct err *e) {
    struct talk *talk = context;
    const struct shell *shell = &talk->session.shell;
    struct loan loan = {{talk->stop_fd, CLOCK_NEVER},
                        .console = console_open(talk->settings->verbose),
                        .resize_fd = talk->desk->terminal.resize_fd,
                        .cwd = shell->cwd};
    SCOPED(narrator) struct narrator narrator = NARRATOR_INIT(&loan.console, STDERR_FILENO);
    SCOPED(exec_result) struct exec_result result = {0};

    narrator.refusals.has_commands = true;
    lend(talk, &narrator);
    int r = loan_run(&loan, shell->sandbox, &(struct strv){0}, &result, e);
    if (r == -ENOTDIR) {
        loan.cwd = shell->sandbox->guest.workspace;
        exec_result_drop(&result);
        result = (struct exec_result){0};
        r = loan_run(&loan, shell->sandbox, &(struct strv){0}, &result, e);
    }
    take_back(talk, &loan.console);
    return r;
}

int visit_sandbox(struct talk *talk, struct err *e) {
    return aside_lend(&talk->session, run_shell, talk, &(struct cancel){talk->stop_fd, CLOCK_NEVER},
                      e);
}
