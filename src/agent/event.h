/*
 * event.h - all that a front end learns of a conversation, as it happens.
 *
 * Texts are borrowed for the call, and untrusted: they come from the model and the sandbox.
 */
#pragma once

#include "base/notice.h"
#include "gate/message.h"
#include "model/model.h"

enum event_type {
    EVENT_NOTICE,      /* notice */
    EVENT_START,       /* start */
    EVENT_REQUEST,     /* turn: the model is being asked */
    EVENT_TEXT,        /* text: a piece of its reply */
    EVENT_REASONING,   /* text: a piece of its thinking */
    EVENT_RETRY,       /* text: why the reply so far is void */
    EVENT_USAGE,       /* usage: the reply is whole, and this is what it took */
    EVENT_TOOL_CALL,   /* call */
    EVENT_TOOL_OUTPUT, /* call, text: a piece of a running command's output */
    EVENT_TOOL_RESULT, /* call, text, is_error; perhaps edit */
    EVENT_MISHAP, /* record: the gate refused a target or could not reach it, for the first time */
    EVENT_SUMMARISING, /* the model is being asked for a summary */
    EVENT_COMPACTION,  /* compaction, usage: the history has been shortened */
    EVENT_PROMPT,      /* text: what the user asked; only in a replay */
};

/* What a call has done to a text file. */
struct event_edit {
    const char *path;          /* absolute, as it is named inside */
    struct span before, after; /* the whole file, as valid UTF-8 */
    bool is_new;
    uint64_t line; /* the first that differs, from 1 */
};

struct event_compaction {
    uint64_t before_tokens, after_tokens; /* estimates */
    const char *method; /* "summary"; "digest", made with no model; "cut", of long messages alone */
    bool is_squeezed;   /* there was no room for all earlier tasks and all that is lasting */
};

struct event_start {
    const char *session, *model, *runtime, *image;
    const char *project, *mount;
    const char *network; /* in a few words */
};

struct event {
    enum event_type type;
    struct span text;
    const struct notice *notice;
    const struct event_start *start;
    const struct event_compaction *compaction;
    const struct usage *usage;
    const struct tool_call *call;
    const struct event_edit *edit; /* NULL if the file is large or no text, or none is wanted */
    const struct gate_record *record;
    const char *hindrance; /* beside a record: why the network is off unasked, or NULL */
    uint64_t turn;
    bool is_error;
};

struct approval {
    enum {
        APPROVAL_REJECTED,
        APPROVAL_ONCE,
        APPROVAL_ALWAYS
    } answer;
    json_t *arguments; /* an object to run it with instead, or NULL */
    char *reason;      /* for a rejection, or NULL */
};

static inline void approval_drop(struct approval *approval) {
    json_decref(approval->arguments);
    free(approval->reason);
}

struct event_sink {
    /* Hears one event at a time, and must not emit another. */
    void (*emit)(void *context, const struct event *event);
    void *context;

    /* Whether the sandbox may reach a target, as in sandbox/gate.h. NULL if nobody is there. */
    int (*ask)(void *context, const char *target, const struct cancel *cancel, struct err *e);

    /* Whether a call may run. `out` starts zeroed. NULL if nobody is there. */
    int (*approve)(void *context, const struct tool_call *call, struct approval *out,
                   const struct cancel *cancel, struct err *e);

    bool wants_edits;    /* which cost each write two reads */
    bool follows_to_end; /* it keeps only the latest output, so none need be held back */

    /* The user can type front/slash.h's commands, so notices name those and not `hutch undo`. */
    bool has_commands;
};

void event_emit(const struct event_sink *sink, const struct event *event);

#define EMIT(sink, ...) event_emit((sink), &(struct event){__VA_ARGS__})
