#include "front/prompt.h"

#include <inttypes.h>
#include <signal.h>

#include "base/signals.h"
#include "core/fd.h"
#include "core/mem.h"
#include "core/utf8.h"
#include "front/narrator.h"
#include "front/prompt_commands.h"
#include "front/slash.h"
#include "session/aside.h"

#define LINE_MAX_BYTES (4 * MIB)

struct prompt {
    const struct settings *settings;
    struct console *console;
    bool interactive;
    int signals;
    int signal_number; /* the one that ended it */
    struct buf input;
    bool input_ended;
    struct narrator *narrator;
    struct prompt_commands commands;
};

static void prompt_drop(struct prompt *prompt) {
    buf_drop(&prompt->input);
}

static struct cancel begin_turn(const struct prompt *prompt) {
    return (struct cancel){prompt->signals, clock_deadline_ms(prompt->settings->timeout_ms)};
}

/* Returns 1 with a line, valid until the next call, or 0 at the end of the input. */
static int read_line(struct prompt *prompt, struct span *line, struct err *e) {
    struct cancel cancel = {prompt->signals, CLOCK_NEVER};
    struct buf *input = &prompt->input;

    while (!prompt->input_ended && !memchr(buf_text(input), '\n', input->len)) {
        if (cancel_poll(&cancel, &(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, CLOCK_NEVER, e) <
            0) {
            return e->code;
        }
        ssize_t got = fd_read(STDIN_FILENO, input, 64 * KIB);
        if (got == -EFBIG) {
            return err_set(e, -EFBIG, "a prompt is longer than %zu MiB", input->max / MIB);
        }
        prompt->input_ended = got <= 0 && got != -EAGAIN;
    }
    struct span rest = buf_span(input);
    bool has_line = span_split(&rest, '\n', line);
    buf_consume(input, input->len - rest.len);
    return has_line;
}

/* Sets *out to the next thing to ask, or leaves it NULL when the user is done. */
static int next_prompt(struct prompt *prompt, char **out, struct err *e) {
    struct span line = span_of("");

    while (line.len == 0) {
        if (prompt->interactive) {
            console_write(prompt->console, STDERR_FILENO, STYLE_BOLD, span_of("\n> "));
        }
        int r = read_line(prompt, &line, e);
        if (r <= 0) {
            console_end_line(prompt->console, STDERR_FILENO);
            return r;
        }
        prompt->console->mid_line[STDERR_FILENO] = false; /* the terminal echoed the newline */
        span_skip(&line, UTF8_BOM);
        line = span_trim(line);
    }
    if (!span_is(line, "exit") && !span_is(line, "quit") && !span_is(line, "/exit")) {
        SCOPED(buf) struct buf text = BUF_INIT(3 * line.len);
        utf8_repair(&text, line);
        *out = buf_take(&text);
    }
    return 0;
}

static enum status take_turn(struct prompt *prompt, struct session *session, const char *text,
                             const struct cancel *cancel, struct err *e) {
    SCOPED(outcome) struct outcome outcome = {0};

    if (aside_mention_all(session, text, cancel, e) < 0) {
        return slash_status_of(e->code);
    }
    session_ask(session, text, cancel, &outcome);
    console_end_line(prompt->console, STDOUT_FILENO);
    if (outcome.usage.request_tokens > 0) {
        console_line(prompt->console, STYLE_DIM, "%" PRIu64 " tokens in, %" PRIu64 " out",
                     outcome.usage.request_tokens, outcome.usage.response_tokens);
    }
    *e = outcome.error;
    return outcome.status;
}

static enum status take_line(struct prompt *prompt, struct session *session, const char *line,
                             struct err *e) {
    struct cancel cancel = begin_turn(prompt);
    struct span name, operands;

    if (*line == '!') {
        prompt->narrator->is_aside = true;
        int r = aside_run(session, line + 1, &cancel, e);
        prompt->narrator->is_aside = false;
        return slash_status_of(r);
    }
    if (prompt->interactive ? slash_split(line, &name, &operands) : prompt_commands_know(line)) {
        return prompt_commands_run(&prompt->commands, line, &cancel, e);
    }
    return take_turn(prompt, session, line, &cancel, e);
}

static bool can_go_on(struct prompt *prompt, enum status status) {
    if (status == STATUS_INTERRUPTED) {
        prompt->signal_number = signals_take(prompt->signals);
    }
    return prompt->interactive && !prompt->commands.is_closed && status != STATUS_SANDBOX_ERROR &&
           (status != STATUS_INTERRUPTED || prompt->signal_number == SIGINT);
}

static enum status converse(struct prompt *prompt, struct session *session, struct err *e) {
    for (;;) {
        SCOPED(mem) char *text = NULL;
        if (next_prompt(prompt, &text, e) < 0) {
            return status_of_failure(e->code, STATUS_USAGE_ERROR);
        }
        if (!text) {
            return STATUS_DONE;
        }
        enum status status = take_line(prompt, session, text, e);
        if (status != STATUS_DONE && !can_go_on(prompt, status)) {
            return status;
        }
        if (status != STATUS_DONE) {
            console_error(prompt->console, e->msg);
        }
    }
}

int prompt_run(const struct settings *settings) {
    struct console console = console_open(settings->verbose);
    SCOPED(narrator) struct narrator narrator = NARRATOR_INIT(&console, STDOUT_FILENO);
    SCOPED(switchover) struct switchover switchover = {0};
    SCOPED(session) struct session session = {0};
    SCOPED(prompt)
    struct prompt prompt = {settings,
                            &console,
                            isatty(STDIN_FILENO),
                            signals_watch_endings(),
                            .input = BUF_INIT(LINE_MAX_BYTES),
                            .narrator = &narrator,
                            .commands = {&console, &session, &switchover}};
    struct cancel cancel = begin_turn(&prompt);
    struct event_sink sink = narrator_sink(&narrator);
    struct err e = {0};

    sink.has_commands = narrator.refusals.has_commands = prompt.interactive;
    enum status status = session_open(&session, settings, sink, &cancel, &e);
    if (status == STATUS_DONE && !settings->dry_run) {
        if (prompt.interactive) {
            console_line(&console, STYLE_DIM,
                         "Ctrl-C stops a turn; exit or Ctrl-D leaves. /help lists the commands.");
        }
        status = converse(&prompt, &session, &e);
    }
    struct outcome outcome = {status, e};
    session_end(&session, &(struct cancel){prompt.signals, CLOCK_NEVER}, &outcome);
    if (outcome.status != STATUS_DONE) {
        console_error(&console, outcome.error.msg);
    }
    int latest = signals_take(prompt.signals);
    return status_exit_code(outcome.status, latest ? latest : prompt.signal_number);
}
