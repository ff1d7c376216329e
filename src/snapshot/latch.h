/*
 * latch.h - snapshots of files and folders whose mode, such as 000, shuts out their own owner.
 *
 * The owner may open them up, and so these do, for as long as it takes. No link is followed. What
 * earlier snapshots already found shut is left so.
 */
#pragma once

#include "snapshot/vault/camera.h"

/* Starts zeroed but for the first two. */
struct latches {
    struct vault *vault;
    bool opens_new;        /* also what the earlier snapshots lack, and not only what they store */
    struct changes opened; /* with the true mode, and the one meanwhile; a folder comes first */
};

/* As camera_take(). The snapshot has the true modes, and the project has not until the drop. */
int latches_take(struct latches *latches, struct camera *camera, const struct oid *tracked,
                 size_t tracked_count, const struct cancel *cancel, struct oid *out, struct err *e);

/* Opens in a snapshot what is open in the project, wherever it has the same true mode. */
int latches_open_in(const struct latches *latches, struct oid *tree, struct err *e);

/* The project has been made to match this snapshot: what has another mode there stays as it is. */
void latches_follow(struct latches *latches, const struct oid *tree);

/* Shuts them again. */
void latches_drop(struct latches *latches);

/* No snapshot has the mode of the project's own folder, and undo cannot work while that is shut.
 * If its owner has lost a right since the first, the second gives it that mode and returns true. */
mode_t latch_project_mode(const char *project);
bool latch_reopen_project(const char *project, mode_t mode);
