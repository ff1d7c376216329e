/*
 * refusals.h - what the gate has stopped, in words for the user, with the flag that cures it.
 */
#pragma once

#include "front/console.h"
#include "sandbox/gate.h"

struct refusals {
    const char *hindrance; /* as in struct network: said once, with the first */
    unsigned count;
};

/* One line on stderr, unless there have been too many. */
void refusals_tell(struct refusals *refusals, struct console *console,
                   const struct gate_record *record);

/* "--allow RULE", fit to paste into a shell; the caller frees it. */
char *refusals_flag(const char *rule);
