/*
 * enter.h - start the guest in new namespaces: the one ordered function that confines it.
 */
#pragma once

#include "core/err.h"
#include "runtime/native/plan.h"

/* Owns its descriptors. */
struct entrance {
    const struct plan *plan;
    char *const *env;
    int stream;         /* the guest's stdin and stdout */
    int diagnostics;    /* its stderr */
    int child;          /* to the process that is to become it */
    const char *advice; /* that of the step that failed, if it has any */
};

#define ENTRANCE_INIT ((struct entrance){.stream = -1, .diagnostics = -1, .child = -1})

void entrance_drop(struct entrance *entrance);

/* Makes the process, which waits and has yet to touch a file. *out is set as soon as there is one
 * to reap, on failure too. */
int enter_prepare(struct entrance *entrance, pid_t *out, struct err *e);

/* Returns once it runs the guest, fully confined. */
int enter_proceed(struct entrance *entrance, struct err *e);
