/*
 * approval.h - ask the person at the terminal whether a tool call may run.
 *
 * The call is the model's text, so all of it is shown, and none of it can pass for the question.
 */
#pragma once

#include "agent/event.h"
#include "front/console.h"

/* As the `approve` of a struct event_sink. */
int approval_ask(struct console *console, const struct tool_call *call, struct approval *out,
                 const struct cancel *cancel, struct err *e);
