/*
 * report.h - events and results as JSON, for programs. The names are a promise: add, never rename.
 */
#pragma once

#include "session/changes.h"
#include "session/session.h"

/* NULL for an event that is for people only. */
json_t *report_event(const struct event *event);

/* Its host, port and reason, and the rule that would allow it or null. */
json_t *report_record(const struct gate_record *record);

/* `session` may be zeroed, or only partly open. */
json_t *report_result(const struct session *session, const struct outcome *outcome,
                      int64_t duration_ms);

/* For `hutch diff`, and for `hutch apply` and `hutch undo`. `failure` is NULL after a success. */
json_t *report_view(const struct changes_view *view);
json_t *report_move(const struct move_result *result, const struct err *failure);

/* Adds the value and a newline, in a form that is safe on a terminal. */
void report_add_line(struct buf *line, const json_t *value);

/* Prints one line on stdout. False if it could not be written. */
bool report_print(const json_t *value);
