/*
 * refusals.h - what the gate has stopped, in words for the user, with the flag that cures it.
 */
#pragma once

#include "front/console.h"
#include "sandbox/gate.h"

struct refusals {
    const char *hindrance; /* as in struct network: said once, with the first */
    unsigned count;
    bool has_commands; /* the cure is /net, and not a flag */
};

/* Adds a line or two, each with its newline, unless there have been too many. */
void refusals_describe(struct refusals *refusals, const struct gate_record *record,
                       struct buf *out);

/* The same, on stderr. */
void refusals_tell(struct refusals *refusals, struct console *console,
                   const struct gate_record *record);

/* "/net allow RULE", or "--allow RULE" fit to paste into a shell. The caller frees it. */
char *refusals_cure(const char *rule, bool has_commands);
