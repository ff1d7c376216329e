/*
 * checkpoints_private.h - what the parts of checkpoints.h share.
 */
#pragma once

#include "session/checkpoints.h"

/* checkpoints.c */

/* Waits for the first snapshot. */
int checkpoints_get_ready(struct checkpoints *checkpoints, const struct cancel *cancel,
                          struct err *e);

/* Makes the ledger if need be, and holds it. */
int checkpoints_hold(struct checkpoints *checkpoints, const struct cancel *cancel, struct err *e);

int checkpoints_add_turn(struct checkpoints *checkpoints, struct err *e);

/* checkpoints_copy.c */

int checkpoints_put_copy(struct checkpoints *checkpoints, const struct sandbox *sandbox,
                         const struct cancel *cancel, struct err *e);
int checkpoints_save_copy(struct checkpoints *checkpoints, const struct cancel *cancel,
                          struct err *e);
int checkpoints_refresh_copy(struct checkpoints *checkpoints, const struct cancel *cancel,
                             struct err *e);
int checkpoints_apply_copy(struct checkpoints *checkpoints, struct err *e);

/* Returns 1 if there were any. */
int checkpoints_save_commits(struct checkpoints *checkpoints, const struct cancel *cancel,
                             struct err *e);

/* checkpoints_news.c */

void checkpoints_tell_left_out(const struct checkpoints *checkpoints, const struct strv *paths);

void checkpoints_tell_bundle(const struct checkpoints *checkpoints, const char *path);

/* For a user whose slash commands are about to end: how to get at what is waiting in the copy. */
void checkpoints_tell_waiting(const struct checkpoints *checkpoints);

/* Of the steps since it was last called. */
int checkpoints_tell_changes(struct checkpoints *checkpoints, struct err *e);

/* For the model: what the user has taken back or brought back since the last turn began, and
 * whether work of its own is out of its sight. */
int checkpoints_describe_past(const struct checkpoints *checkpoints, struct buf *out,
                              struct err *e);
