/*
 * doubt.h - where an undo may take more than the conversation made.
 */
#pragma once

#include "snapshot/ledger.h"

/* Adds each file that the changes delete, that was moved to its place after `since_ms` but is older
 * than that, and whose content the `ways_back` put nowhere else. It came from where no snapshot
 * reaches, such as an ignored path. A file system that keeps no time of birth shows none. */
void doubt_find_only_copies(const char *project, const struct changes *changes,
                            const struct changes *ways_back, int64_t since_ms, struct strv *out);

/* Adds the id of each other conversation whose calls ran, and saw a change, at the same time as
 * those of one of these entries. A step cannot tell whose change it holds. */
void doubt_find_rivals(const struct vault *vault, const struct ledger *ledger,
                       const struct indices *of, struct strv *ids);
