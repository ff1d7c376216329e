/*
 * front_matter.h - the YAML at the top of a SKILL.md. The text comes from anyone. No I/O, but
 * libyaml is loaded on first use.
 */
#pragma once

#include "core/err.h"
#include "core/span.h"

#define FRONT_MATTER_MAX (32 * KIB)

struct front_matter {
    char *name, *description; /* each on one line; NULL if missing or empty */
    bool is_for_users;        /* "disable-model-invocation: true" */
    struct span body;         /* what follows it, in the caller's text */
};

void front_matter_drop(struct front_matter *matter);

/* `text` is UTF-8 with LF line endings. Values that want quotes, as for a colon, may go without.
 * `out` starts zeroed, and needs dropping either way. */
int front_matter_parse(struct span text, struct front_matter *out, struct err *e);
