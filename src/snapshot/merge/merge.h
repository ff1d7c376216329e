/*
 * merge.h - carries the difference between two snapshots over to a third. Only the vault is
 * touched.
 */
#pragma once

#include "snapshot/vault/tree.h"

struct merge {
    struct oid from, to; /* the difference to carry over; swap them to take it back */
    struct oid onto;
    const struct strv *paths; /* as trees spell them: only these and what they hold; NULL for all */
    bool force;          /* on a conflict, `to` wins, unless that would lose what is not stored */
    bool clears_special; /* a FIFO or the like in `from` may go */
};

/* Starts zeroed. Results of several merges add up, in sorted lists of paths. With force there are
 * no conflicts: what it cannot settle is skipped. */
struct merge_report {
    struct strv conflicts; /* left as `onto` has them */
    struct strv skipped; /* changed, but not stored on one side or a spelling of .git; left alone */
};

void merge_report_drop(struct merge_report *report);

/* Text files are merged by lines, and a mode apart from the content. A path that is already as `to`
 * has it is no conflict. A folder stays as long as it holds anything else, and one that `onto`
 * lacks is made again for what is added to it. Force takes a file whole. The vault is not flushed.
 */
int merge_trees(struct vault *vault, const struct merge *merge, struct oid *out,
                struct merge_report *report, struct err *e);
