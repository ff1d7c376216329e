/*
 * lookout.h - runs the guard of git's files around a sandbox's operations, and holds what it has
 * to say until a client is there to hear it.
 */
#pragma once

#include "git/guard.h"
#include "runtime/spec.h"
#include "wire/message.h"

/* Starts zeroed, and does nothing unless lookout_start() finds a project that can be written. */
struct lookout {
    struct git_guard *guard;
    struct notifier notifier;
    bool used;
    size_t running; /* operations */
    struct strv news;
    size_t told, dropped;
};

void lookout_start(struct lookout *lookout, const struct spec *spec);
void lookout_drop(struct lookout *lookout);

/* An OPERATION_PROGRAM may last for hours, and counts as what a command left in the background. */
void lookout_operation_begins(struct lookout *lookout, enum operation operation);
void lookout_operation_ended(struct lookout *lookout, enum operation operation);
void lookout_sandbox_ended(struct lookout *lookout);

/* A check between those: what was left in the background may still be at work. */
void lookout_look(struct lookout *lookout);

/* Puts the body of the next FRAME_NOTICE in `body`, if there is one. */
bool lookout_next_notice(struct lookout *lookout, struct buf *body);
