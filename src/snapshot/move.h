/*
 * move.h - apply, undo and redo: the ways in which a conversation's changes enter and leave the
 * project.
 *
 * Each takes a snapshot of the project, works out the result in the vault, lands that at once, and
 * adds a deed. So each can be taken back in turn, with whatever it overwrote.
 */
#pragma once

#include "snapshot/ledger.h"

#define MOVE_CONFLICT (-ESTALE)
#define MOVE_NOTHING (-EALREADY) /* there is nothing to apply, to undo or to redo */

struct move {
    enum deed_kind kind; /* DEED_APPLY, DEED_UNDO or DEED_REDO */
    bool all;            /* an undo: of all, and not just of the last turn or apply */
    const size_t *turn;  /* an undo: of what the turn at this index has in the project; or NULL */
    const struct strv *paths; /* an apply: of only these and what they hold; or NULL */
    bool is_automatic;        /* an apply: of waiting work only, and not if git would obey it */
    struct strv configs;      /* as in obeyed.h; borrowed */
    bool force;
    bool dry_run;
};

/* Starts zeroed. */
struct move_result {
    char *id; /* of the conversation */
    enum deed_kind kind;
    enum {
        MOVE_MADE,
        MOVE_FINISHED, /* these two: an earlier move of that kind, which had been cut short */
        MOVE_TAKEN_BACK,
    } way;
    struct difference difference; /* what was done to the project, */
    struct changes changes;       /* and the same by path */

    struct strv conflicts;   /* after MOVE_CONFLICT */
    bool is_blocked;         /* they were met on the disk, where force is no help */
    struct strv overwritten; /* by force */
    struct strv skipped;     /* left alone, since they are not stored */
    struct strv obeyed;      /* as in obeyed.h */

    /* Of an undo. */
    bool is_unsure;     /* see DEED_UNSURE */
    struct strv rivals; /* as in doubt.h */
    bool is_of_turns;   /* rather than of an apply that the user asked for */
};

void move_result_drop(struct move_result *result);

/* Holds the ledger meanwhile, unless the caller does. A failure writes nothing, or leaves a move
 * that was cut short; while there is one, this fails with -EINPROGRESS. */
int move_make(struct vault *vault, struct ledger *ledger, const struct move *move,
              const struct cancel *cancel, struct move_result *result, struct err *e);

/* Fails with -EINPROGRESS, and says what to do, if a move in this project was cut short. */
int move_check(struct vault *vault, struct err *e);

/* Finishes that move if `move` goes the same way, and otherwise takes it back. Returns 1 if there
 * was one, or 0. `id` is NULL, or the start of the id that it must have. */
int move_resume(struct vault *vault, const char *id, const struct move *move,
                struct move_result *result, struct err *e);
