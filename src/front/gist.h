/*
 * gist.h - a tool call in a few words, for any front end. The words are the model's.
 */
#pragma once

#include "model/message.h"

enum gist_kind {
    GIST_OTHER,
    GIST_READ,
    GIST_EDIT,
    GIST_SEARCH,
    GIST_EXECUTE,
};

struct gist {
    enum gist_kind kind;
    const char *verb; /* "Read", "Edit", "Run", or the tool's own name; borrowed from the call */
    char *subject;    /* the path, pattern or command, whole; perhaps empty, never NULL */
    const char *path; /* as the model gave it, or NULL; borrowed from the call */
    uint64_t line;    /* in that file; 0 for none */
};

struct gist gist_of(const struct tool_call *call);
void gist_drop(struct gist *gist);
