/*
 * checkpoints.h - the snapshots of one run of a conversation, or of `hutch exec` on a copy.
 *
 * On a live mount they are taken around each stretch of calls, and a failure only turns undo off.
 * A copy is filled from them and read back into them, and there a failure is the run's.
 */
#pragma once

#include "agent/checkpointer.h"
#include "session/project.h"
#include "snapshot/copy/copy.h"
#include "snapshot/move.h"
#include "snapshot/pulse.h"
#include "snapshot/studio.h"

enum checkpoints_use {
    CHECKPOINTS_COPY_ONLY,
    CHECKPOINTS_NEW,
    CHECKPOINTS_RESUMED,
};

/* Starts zeroed, which takes none, and must not move. */
struct checkpoints {
    const struct project *project;
    const struct notifier *notifier;
    char id[7];
    enum checkpoints_use use;
    bool leaves_no_trace; /* by --no-store, unless something is changed */
    bool is_refused;      /* by --no-snapshot */
    bool has_commands;    /* as in struct event_sink */
    bool watches;         /* a live mount */
    struct err failure;   /* that put an end to that */

    struct studio studio;
    bool is_ready;
    struct ledger *ledger; /* NULL until there is something to note; held during a turn */
    size_t run_start;      /* the index of this run's first deed, */
    size_t turn_start;     /* and of the first that the user has not heard of */
    uint64_t message;      /* as in struct deed */
    struct oid last;       /* the latest snapshot of what the sandbox sees */

    bool is_in_stretch;
    mode_t project_mode; /* as it began */
    struct pulse pulse;
    bool writes_anywhere;
    struct strv written; /* or else these, relative */

    struct copy *copy;
    struct oid brought; /* the project, as far as the copy has been kept up with it */
    bool has_unsaved;   /* calls have run since the copy's last snapshot */
    bool is_lent;       /* to the user, whose changes make a turn of their own */
    bool is_cut_off;    /* its sandbox is lost, or does not answer */

    struct changes changes; /* of this run, once it is finished */
};

/* Any failure is a usage error. The project and the notifier must outlive them. With no `id`
 * one is drawn. */
int checkpoints_init(struct checkpoints *checkpoints, const struct settings *settings,
                     const struct project *project, const char *id, const struct notifier *notifier,
                     struct err *e);

/* Just before the sandbox starts: sets the first snapshot going. */
void checkpoints_start(struct checkpoints *checkpoints, enum checkpoints_use use);

/* Once a sandbox has started, or one in its place: puts the project in, if it is to have a copy. */
int checkpoints_furnish(struct checkpoints *checkpoints, const struct sandbox *sandbox,
                        const struct cancel *cancel, struct err *e);

struct checkpointer checkpoints_checkpointer(struct checkpoints *checkpoints);

/* Around each prompt. `message` is as in struct deed. What the model should know of an undo is
 * added to `news`. The end tells the user what has changed, and applies a copy that applies itself.
 * Both fail only for a copy, or a cancel. */
int checkpoints_begin_turn(struct checkpoints *checkpoints, uint64_t message, struct buf *news,
                           const struct cancel *cancel, struct err *e);
int checkpoints_end_turn(struct checkpoints *checkpoints, const struct cancel *cancel,
                         struct err *e);

/* Around the user's own work in the sandbox, between prompts. On a live mount that is like any
 * other edit of theirs. In a copy it is saved, and applied if the copy applies itself. */
int checkpoints_lend(struct checkpoints *checkpoints, const struct cancel *cancel, struct err *e);
int checkpoints_reclaim(struct checkpoints *checkpoints, const struct cancel *cancel,
                        struct err *e);

/* Between prompts: takes one turn's changes out of the project, and out of a copy. `message` is how
 * many there are now. A conflict changes nothing. `result` starts zeroed. */
int checkpoints_take_back(struct checkpoints *checkpoints, struct turn_place place,
                          uint64_t message, bool force, const struct cancel *cancel,
                          struct move_result *result, struct err *e);

/* Before the sandbox ends: saves what is left in a copy, with its commits, and sets `changes`. Ends
 * a turn that is under way. */
int checkpoints_finish(struct checkpoints *checkpoints, const struct cancel *cancel, struct err *e);

/* False if snapshots were turned off, or failed. */
bool checkpoints_are_on(const struct checkpoints *checkpoints);

/* False also if a copy's latest changes were not saved, so that `changes` may lack some. */
bool checkpoints_know_changes(const struct checkpoints *checkpoints);

/* Also prunes old snapshots, if that is due. */
void checkpoints_drop(struct checkpoints *checkpoints);
