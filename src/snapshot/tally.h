/*
 * tally.h - what several steps come to, and how that is put to the user.
 */
#pragma once

#include "snapshot/ledger.h"

/* The steps as one difference. What the user changed between them is no part of it, but for edits
 * that a later step built on and that overlap an earlier one. */
int tally_steps(struct vault *vault, const struct ledger *ledger, const struct indices *steps,
                struct difference *out, struct err *e);

/* The same, less what partial applies have carried. */
int tally_rest(struct vault *vault, const struct ledger *ledger, const struct indices *steps,
               struct difference *out, struct err *e);

/* Adds their changes. With `paths`, which may be NULL, only those in or under one of them. */
int tally_changes(struct vault *vault, const struct ledger *ledger, const struct indices *steps,
                  const struct strv *paths, struct changes *out, struct err *e);

/* "added", "modified" or "deleted". NULL unless a file or a link is known to have changed. */
const char *tally_kind(const struct change *change);

/* Adds "2 files added, 1 deleted" or the like. False, with nothing added, if there is no change. */
bool tally_describe(const struct changes *changes, struct buf *out);

/* Adds the first few on one line, and how many more there are. */
void tally_name_some(const struct strv *paths, struct buf *out);
