/*
 * prune.h - removes old snapshots, in the vaults of all projects.
 *
 * A conversation's snapshots go together, once it has been left alone for PRUNE_DAYS or its project
 * has PRUNE_CONVERSATIONS later ones with changes. Work that a copy never applied stays, and so
 * does a vault that is in use.
 */
#pragma once

#include "base/notice.h"
#include "core/err.h"

#define PRUNE_DAYS 30
#define PRUNE_CONVERSATIONS 50

struct prune_order {
    bool all;       /* recent conversations too */
    bool unapplied; /* even those with unapplied work, where they would otherwise go */
    bool dry_run;   /* counts conversations and no bytes, and removes nothing */
};

/* Starts zeroed. */
struct prune_report {
    uint64_t freed_bytes;
    size_t conversations; /* whose snapshots were removed */
    size_t unapplied;     /* conversations that stayed only for their unapplied work */
    size_t busy;          /* projects that were passed over, since a hutch is at work there */
};

/* Also takes the conversations of projects that no longer exist, whatever their age. After a vault
 * that fails it goes on with the others, and returns the first failure. */
int prune_snapshots(const struct prune_order *order, struct prune_report *report, struct err *e);

/* Follows the rule, unless that was done within the last day: then it costs one stat(). The caller
 * should have no vault open. */
void prune_if_due(const struct notifier *notifier);

/* Removes the project's vault if no conversation has a ledger there, and nobody has it open. */
void prune_if_unused(const char *project);

/* Removes one conversation's snapshots, wherever they are. Returns 1 if it had any, or 0. */
int prune_conversation(const char *id, struct err *e);
