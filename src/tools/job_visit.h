/*
 * job_visit.h - one call's dealings with a job: do something to it, wait for as long as is
 * sensible, and show what is new.
 */
#pragma once

#include "tools/tool.h"

enum job_action {
    JOB_START,
    JOB_READ,
    JOB_SEND,
    JOB_WAIT,
    JOB_STOP,
};

struct job_errand {
    enum job_action action;
    struct job_entry *entry; /* NULL for JOB_START */
    struct span text;        /* the command, which a NUL follows; or the keys to type */
    int64_t limit_ms;        /* for JOB_WAIT; 0 for none */
};

/* A cancel leaves the job running. */
int job_visit(const struct tool_context *context, struct job_errand errand, struct buf *out,
              struct err *e);

/* Adds a line on each job that has ended since the model last heard. */
void job_add_news(const struct tool_context *context, struct buf *out);

/* Adds "is running", "ended with exit status 1" or the like. An end then counts as told. */
void job_add_state(struct job_entry *entry, struct job_state state, struct buf *out);
