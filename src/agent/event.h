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
    EVENT_TOOL_RESULT, /* call, text, is_error */
    EVENT_MISHAP, /* record: the gate refused a target or could not reach it, for the first time */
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
    const struct usage *usage;
    const struct tool_call *call;
    const struct gate_record *record;
    const char *hindrance; /* beside a record: why the network is off unasked, or NULL */
    uint64_t turn;
    bool is_error;
};

struct event_sink {
    void (*emit)(void *context, const struct event *event);
    void *context;

    /* Whether the sandbox may reach a target, as in sandbox/gate.h. NULL if nobody is there. */
    int (*ask)(void *context, const char *target, const struct cancel *cancel, struct err *e);
};

#define EMIT(sink, ...) (sink)->emit((sink)->context, &(struct event){__VA_ARGS__})
