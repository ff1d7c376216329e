/*
 * journal.h - the record of a landing, from before its first write until it is closed.
 *
 * It names the two snapshots and holds the caller's note. How far a landing got is read off the
 * project. To lock, find and close it, see landing.h.
 */
#pragma once

#include "snapshot/merge/landing.h"

/* When this returns, the journal and both snapshots outlast a power cut. */
int journal_write(struct vault *vault, const struct landing *landing, struct err *e);
