#include "front/headless.h"

#include <signal.h>
#include <unistd.h>

#include "base/document.h"
#include "base/signals.h"
#include "front/narrator.h"
#include "front/report.h"

struct headless {
    struct narrator narrator; /* first, so that either is the sink's context */
    struct console console;
    bool json, events;
    bool stdout_broken;
};

static void on_event(void *context, const struct event *event) {
    struct headless *headless = context;

    if (!headless->events || event->type == EVENT_NOTICE || event->type == EVENT_MISHAP ||
        event->type == EVENT_COMPACTION) {
        narrator_tell(&headless->narrator, event);
    }
    SCOPED(json) json_t *line = headless->events ? report_event(event) : NULL;
    if (line && !headless->stdout_broken && !report_print(line)) {
        headless->stdout_broken = true;
        raise(SIGTERM); /* nobody is listening, so stop spending on it */
    }
}

int headless_read_task(const struct settings *settings, const struct cancel *cancel,
                       struct buf *task, struct err *e) {
    const char *file = settings->task_file;

    if (file) {
        if (settings->dry_run && document_is_stream(file)) {
            return 0;
        }
        buf_add_text(task, task->len > 0 ? "\n\n" : "");
        if (document_read(file, cancel, task, e) < 0) {
            return cancel_is_cause(e->code) ? e->code : err_wrap(e, "cannot read the task");
        }
    }
    if (span_trim(buf_span(task)).len == 0) {
        return err_set(e, -EINVAL,
                       "the task is empty. Say what to do, as in: hutch run \"fix the tests\", or "
                       "give it with -f FILE");
    }
    return 0;
}

static bool print_answer(struct headless *headless, const struct session *session,
                         const struct outcome *outcome) {
    struct console *console = &headless->console;
    bool was_shown = headless->narrator.text_fd >= 0 && console->shared;

    if (session->review.result) {
        return report_print(session->review.result);
    }
    if (outcome->status != STATUS_DONE || !outcome->answer || !*outcome->answer || was_shown) {
        return true;
    }
    return console_write(console, STDOUT_FILENO, STYLE_PLAIN, span_of(outcome->answer)) &&
           console_write(console, STDOUT_FILENO, STYLE_PLAIN, span_of("\n"));
}

static bool print_result(struct headless *headless, const struct session *session,
                         const struct outcome *outcome, int64_t duration_ms) {
    SCOPED(json) json_t *result = json_object();

    if (outcome->status != STATUS_DONE) {
        console_error(&headless->console, outcome->error.msg);
    }
    if (!headless->json && !headless->events) {
        return print_answer(headless, session, outcome);
    }
    if (headless->events) {
        json_object_set_new(result, "type", json_string("result"));
    }
    json_object_update_new(result, report_result(session, outcome, duration_ms));
    return report_print(result);
}

int headless_refuse(const struct err *why, bool json, bool events) {
    struct headless headless = {.console = console_open(false), .json = json, .events = events};

    print_result(&headless, &(struct session){0}, &(struct outcome){STATUS_USAGE_ERROR, *why}, 0);
    return status_exit_code(STATUS_USAGE_ERROR, 0);
}

void headless_work(const struct settings *settings, struct buf *task, struct event_sink sink,
                   const struct cancel *cancel, struct session *session, struct outcome *outcome) {
    struct err *e = &outcome->error;

    outcome->status = headless_read_task(settings, cancel, task, e) < 0
                          ? status_of_failure(e->code, STATUS_USAGE_ERROR)
                          : session_open(session, settings, sink, cancel, e);
    if (outcome->status == STATUS_DONE && !settings->dry_run) {
        struct span text = span_trim(buf_span(task));
        buf_truncate(task, (size_t)(text.ptr - task->ptr) + text.len);
        session_ask(session, text.ptr, cancel, outcome);
    }
    if (outcome->status == STATUS_TIMEOUT) {
        err_set(e, e->code, "not finished after %g s; raise --timeout",
                (double)settings->timeout_ms / 1000);
    }
    session_end(session, cancel, outcome); /* it may have notices yet, and the result is last */
}

int headless_run(const struct settings *settings, const struct strv *words) {
    int64_t began_ms = clock_now_ms();
    struct cancel cancel = {signals_watch_endings(), clock_deadline_ms(settings->timeout_ms)};
    struct headless headless = {.console = console_open(settings->verbose),
                                .json = settings->json,
                                .events = settings->events};
    SCOPED(buf) struct buf task = BUF_INIT(HEADLESS_TASK_MAX);
    SCOPED(session) struct session session = {0};
    SCOPED(outcome) struct outcome outcome = {0};

    headless.narrator =
        NARRATOR_INIT(&headless.console, headless.console.is_terminal ? STDERR_FILENO : -1);
    struct event_sink sink = narrator_sink(&headless.narrator);
    sink.emit = on_event;
    for (size_t i = 0; i < words->count; i++) {
        buf_printf(&task, "%s%s", i > 0 ? " " : "", words->items[i]);
    }
    headless_work(settings, &task, sink, &cancel, &session, &outcome);
    bool printed = print_result(&headless, &session, &outcome, clock_now_ms() - began_ms);
    narrator_drop(&headless.narrator);
    if (!printed || headless.stdout_broken) {
        console_error(&headless.console, "cannot write the result to stdout");
        return status_exit_code(STATUS_INTERRUPTED, SIGPIPE);
    }
    return status_exit_code(outcome.status, signals_take(cancel.fd));
}
