#include "front/report.h"

#include "core/fd.h"
#include "snapshot/tally.h"

static json_t *count(uint64_t number) {
    return json_integer((json_int_t)number);
}

static json_t *report_usage(const struct usage *usage) {
    return json_pack("{s:o, s:o, s:o, s:o, s:o*}", "requests", count(usage->requests),
                     "request_tokens", count(usage->request_tokens), "response_tokens",
                     count(usage->response_tokens), "total_tokens",
                     count(usage->request_tokens + usage->response_tokens), "cached_tokens",
                     usage->cached_tokens ? count(usage->cached_tokens) : NULL);
}

static json_t *report_sandbox(const char *runtime, const char *image) {
    return json_pack("{s:o, s:o}", "runtime", json_text_of(runtime), "image",
                     json_text_of(*image ? image : NULL));
}

static json_t *typed(const char *type, json_t *members) {
    json_t *object = json_pack("{s:s}", "type", type);

    json_object_update_new(object, members);
    return object;
}

static json_t *typed_text(const char *type, struct span text) {
    return typed(type, json_pack("{s:o}", "text", json_text(text)));
}

json_t *report_record(const struct gate_record *record) {
    return json_pack("{s:o, s:o, s:o, s:o}", "host", json_text_of(record->host), "port",
                     count(record->port), "reason",
                     json_text_of(*record->reason ? record->reason : NULL), "allow",
                     json_text_of(*record->cure ? record->cure : NULL));
}

static json_t *report_notice(const struct notice *notice) {
    const char *type = notice->kind == NOTICE_INFO     ? "notice"
                       : notice->kind == NOTICE_OUTPUT ? "setup_output"
                                                       : NULL;

    return type ? typed_text(type, span_of(notice->text)) : NULL;
}

static json_t *report_compaction(const struct event_compaction *compaction,
                                 const struct usage *usage) {
    return json_pack("{s:o, s:o, s:s, s:b, s:o}", "before_tokens", count(compaction->before_tokens),
                     "after_tokens", count(compaction->after_tokens), "method", compaction->method,
                     "squeezed", compaction->is_squeezed, "usage", report_usage(usage));
}

static json_t *report_start(const struct event_start *start) {
    return json_pack("{s:s, s:o, s:o}", "session", start->session, "model",
                     json_text_of(start->model), "sandbox",
                     report_sandbox(start->runtime, start->image));
}

static json_t *report_call(const struct tool_call *call) {
    return json_pack("{s:o, s:o, s:O}", "id", json_text_of(call->id), "name",
                     json_text_of(call->name), "arguments", call->arguments);
}

static json_t *report_output(const struct event *event) {
    return json_pack("{s:o, s:o}", "id", json_text_of(event->call->id), "text",
                     json_text(event->text));
}

static json_t *report_tool_result(const struct event *event) {
    return json_pack("{s:o, s:o, s:o, s:b}", "id", json_text_of(event->call->id), "name",
                     json_text_of(event->call->name), "output", json_text(event->text), "is_error",
                     event->is_error);
}

json_t *report_event(const struct event *event) {
    switch (event->type) {
    case EVENT_NOTICE:
        return report_notice(event->notice);
    case EVENT_START:
        return typed("start", report_start(event->start));
    case EVENT_REQUEST:
        return typed("request", json_pack("{s:o}", "turn", count(event->turn)));
    case EVENT_TEXT:
        return typed_text("text", event->text);
    case EVENT_REASONING:
        return typed_text("reasoning", event->text);
    case EVENT_RETRY:
        return typed_text("retry", event->text);
    case EVENT_USAGE:
        return typed("usage", report_usage(event->usage));
    case EVENT_TOOL_CALL:
        return typed("tool_call", report_call(event->call));
    case EVENT_TOOL_OUTPUT:
        return typed("tool_output", report_output(event));
    case EVENT_TOOL_RESULT:
        return typed("tool_result", report_tool_result(event));
    case EVENT_MISHAP:
        return typed(event->record->outcome == GATE_BLOCKED ? "blocked" : "unreachable",
                     report_record(event->record));
    case EVENT_COMPACTION:
        return typed("compaction", report_compaction(event->compaction, event->usage));
    case EVENT_SUMMARISING:
    case EVENT_PROMPT:
        break;
    }
    return NULL;
}

static void add_review(json_t *result, const struct review *review) {
    if (review->settings && review->settings->check) {
        json_object_set_new(result, "check",
                            review->checked
                                ? json_pack("{s:o, s:o}", "exit_code", count(review->check_status),
                                            "output", json_text(buf_span(&review->check_output)))
                                : json_null());
    }
    if (review->settings && review->settings->schema) {
        json_object_set(result, "result", review->result ? review->result : json_null());
    }
}

static json_t *report_blocked(const struct logbook *logbook) {
    json_t *blocked = json_array();

    for (size_t i = 0; i < logbook->count; i++) {
        const struct logbook_entry *entry = &logbook->entries[i];
        if (entry->outcome == GATE_BLOCKED) {
            json_array_append_new(blocked,
                                  json_pack("{s:o, s:o}", "host", json_text_of(entry->host), "port",
                                            count(entry->port)));
        }
    }
    return blocked;
}

static json_t *report_changes(const struct changes *changes) {
    json_t *array = json_array();

    for (size_t i = 0; i < changes->count; i++) {
        const char *kind = tally_kind(&changes->items[i]);
        if (kind) {
            json_array_append_new(array,
                                  json_pack("{s:o, s:s}", "path",
                                            json_text_of(changes->items[i].path), "kind", kind));
        }
    }
    return array;
}

static json_t *report_paths(const struct strv *paths) {
    json_t *array = json_array();

    for (size_t i = 0; i < paths->count; i++) {
        json_array_append_new(array, json_text_of(paths->items[i]));
    }
    return array;
}

json_t *report_view(const struct changes_view *view) {
    return json_pack("{s:o, s:o, s:b}", "session", json_text_of(view->id), "changes",
                     report_changes(&view->changes), "unapplied", view->is_waiting);
}

json_t *report_move(const struct move_result *result, const struct err *failure) {
    /* clang-format off */
    return json_pack("{s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o}",
        "status", !failure ? "done" : result->conflicts.count > 0 ? "conflict"
                  : failure->code == MOVE_NOTHING ? "nothing" : "error",
        "error", json_text_of(failure ? failure->msg : NULL),
        "session", json_text_of(result->id),
        "changes", failure ? json_array() : report_changes(&result->changes),
        "conflicts", report_paths(&result->conflicts),
        "overwritten", report_paths(&result->overwritten),
        "skipped", report_paths(&result->skipped),
        "obeyed", report_paths(&result->obeyed));
    /* clang-format on */
}

json_t *report_result(const struct session *session, const struct outcome *outcome,
                      int64_t duration_ms) {
    const struct model *model = session->agent.model;
    const struct sandbox *sandbox = session->sandbox;

    /* clang-format off */
    json_t *result = json_pack("{s:s, s:o, s:o, s:o, s:o, s:o, s:I, s:o, s:o}",
        "status", status_name(outcome->status),
        "output", json_text_of(outcome->answer ? outcome->answer : ""),
        "error", json_text_of(outcome->status == STATUS_DONE ? NULL : outcome->error.msg),
        "session", json_text_of(*session->id ? session->id : NULL),
        "model", json_text_of(model ? model->name : NULL),
        "turns", count(outcome->turns),
        "duration_ms", (json_int_t)duration_ms,
        "usage", report_usage(&outcome->usage),
        "sandbox", sandbox ? report_sandbox(sandbox->started.runtime, sandbox->started.image)
                           : json_null());
    /* clang-format on */
    json_object_set_new(result, "changes", report_changes(&session->checkpoints.changes));
    json_object_set_new(result, "changes_known",
                        json_boolean(checkpoints_know_changes(&session->checkpoints)));
    json_object_set_new(result, "blocked", report_blocked(&session->logbook));
    add_review(result, &session->review);
    return result;
}

/* JSON lets the C1 controls stand as they are, but a terminal would obey them. */
void report_add_line(struct buf *line, const json_t *value) {
    SCOPED(buf) struct buf json = BUF_INIT(SIZE_MAX / 2);

    json_write(&json, value);
    for (struct span rest = buf_span(&json); rest.len > 0;) {
        buf_add(line, span_shift(&rest, strcspn(rest.ptr, "\xc2")));
        struct span character = span_shift(&rest, 2);
        if (character.len == 2 && (unsigned char)character.ptr[1] < 0xa0) {
            buf_printf(line, "\\u%04x", (unsigned char)character.ptr[1]);
        } else {
            buf_add(line, character);
        }
    }
    buf_add_char(line, '\n');
}

bool report_print(const json_t *value) {
    SCOPED(buf) struct buf line = BUF_INIT(SIZE_MAX / 2);

    report_add_line(&line, value);
    return fd_write_all(STDOUT_FILENO, buf_span(&line)) == 0;
}
