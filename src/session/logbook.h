/*
 * logbook.h - what the gate has stopped and the user has decided, across a conversation's commands
 * and sandboxes. It stands between those and the front end, which so hears of each target once.
 */
#pragma once

#include "sandbox/gate.h"

#define LOGBOOK_TARGETS_MAX 1000

struct logbook_entry {
    char *host;
    uint32_t port;
    uint32_t outcome; /* GATE_BLOCKED or GATE_FAILED */
};

struct logbook {
    struct observer front;
    struct logbook_entry *entries;
    size_t count;
    struct strv rules; /* from "always", "never" and `hutch net`, as in gate/rule.h */
};

void logbook_drop(struct logbook *logbook);

/* For a sandbox. The logbook must not be moved after this. */
struct observer logbook_observer(struct logbook *logbook);
