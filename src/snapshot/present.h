/*
 * present.h - the project as it is now, seen as one conversation's snapshots would see it.
 */
#pragma once

#include "snapshot/latch.h"
#include "snapshot/ledger.h"

/* Leaves out what the conversation's latest turn did. What the entries in `of` store is stored
 * again, whatever the ignore files now say. */
int present_take(struct latches *latches, const struct ledger *ledger, const struct indices *of,
                 const struct cancel *cancel, struct oid *out, struct err *e);

/* For a ledger that is held. If a kill has left calls without their step, adds one that runs up to
 * the next snapshot of any conversation, or else up to now. The ledger's file has had a pulse, and
 * files that changed after it stopped are no part of the step. */
int present_settle(struct vault *vault, struct ledger *ledger, const struct cancel *cancel,
                   struct err *e);
