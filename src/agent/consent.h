/*
 * consent.h - the calls that wait for the user's word. The event sink does the asking.
 */
#pragma once

#include "agent/event.h"
#include "tools/tool.h"

/* What becomes of a call that may change something. It only ever adds to what is asked. */
enum caution {
    CAUTION_NONE,
    CAUTION_ASK,
    CAUTION_REFUSE,
};

/* Zeroed to ask only about the tools that must be asked about. */
struct consent {
    struct strv asked;                   /* names of tools */
    struct strv allowed;                 /* for the rest of the conversation */
    const _Atomic enum caution *caution; /* any thread may set it at any time; NULL for none */
};

void consent_drop(struct consent *consent);

/* A name that none of the tools has is an error. */
int consent_require(struct consent *consent, const char *name, const struct tool *const *tools,
                    struct err *e);

/* `tool` may be NULL. */
bool consent_is_needed(const struct consent *consent, const struct tool *tool,
                       const json_t *arguments);

/* Succeeds if the call may run. If the user has edited it, its new arguments are in `*edited`. A
 * rejection's message is for the model. */
int consent_ask(struct consent *consent, const struct event_sink *sink, const struct tool *tool,
                const struct tool_call *call, json_t **edited, const struct cancel *cancel,
                struct err *e);
