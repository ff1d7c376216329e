/*
 * camera.h - takes snapshots of the project on the host.
 *
 * A sandbox may be changing the tree meanwhile: no link is followed, and nothing is run. A file
 * whose size, times and inode are as they were is not read again, also by a later process.
 */
#pragma once

#include "base/cancel.h"
#include "fs/scan.h"
#include "snapshot/vault/tree.h"

/* What is never stored. Starts zeroed. */
struct exclusions {
    struct strv globs; /* those of --hide, as in fs/glob.h; a folder that matches takes all along */
    struct strv paths; /* relative: private folders, the targets of volumes, hutch's own folders */
};

void exclusions_drop(struct exclusions *exclusions);

struct camera;

/* Both must outlive the camera. */
struct camera *camera_new(struct vault *vault, const struct exclusions *exclusions);
void camera_drop(struct camera **camera);

/* In place of those of fs/scan.h. */
void camera_set_limits(struct camera *camera, struct scan_limits limits);

struct shot {
    struct oid tree;
    struct strv left_out; /* the paths that are OMITTED_LARGE or OMITTED_UNREADABLE */
};

void shot_drop(struct shot *shot);

/* What the `tracked` snapshots store is stored again if it is still there, whatever the ignore
 * files now say. The vault is flushed, and a failure may lose what was not. `out` starts zeroed. */
int camera_take(struct camera *camera, const struct oid *tracked, size_t tracked_count,
                const struct cancel *cancel, struct shot *out, struct err *e);
