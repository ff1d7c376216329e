/*
 * plan.h - a sandbox's file system as a list of steps.
 *
 * The keeper writes the plan, with all the allocating and looking around that takes. The new
 * process only carries it out, by bare system calls, and runs nothing unless every step worked.
 *
 * An image, or what an earlier sandbox has left, may have a link in any place. So a step with a
 * `root` finds its target's folder as if that were "/", and follows no link at the target itself.
 */
#pragma once

#include <sys/stat.h>

#include "core/span.h"

enum step_kind {
    STEP_FOLDER,  /* unless something is there */
    STEP_PLACE,   /* the folder or file that `mode` says, to mount on; all else there makes way */
    STEP_FILE,    /* holding `content`, opened with `flags` */
    STEP_LINK,    /* to `source` */
    STEP_MOUNT,   /* a new file system of the type `source`, with `flags` and `options` */
    STEP_BIND,    /* `source` and all below it; `flags` are those of mount_attr.h */
    STEP_SHOW,    /* STEP_PLACE and a quicker STEP_BIND, in a folder that no other process has */
    STEP_OVERLAY, /* `source`, with changes kept as `options` say; read-only if that cannot be */
    STEP_MOVE,    /* the mount at `source` */
    STEP_PIVOT,   /* makes the target the root, and lets go of the host's */
    STEP_UNSHARE, /* the namespaces in `flags` */
    STEP_PIDS,    /* sets RLIMIT_NPROC to `flags` */
};

#define STEP_OPTIONAL (-1)

struct step {
    enum step_kind kind;
    char *root, *target, *source, *options;
    struct span content;
    unsigned long flags;
    mode_t mode;
    int excused;        /* an errno that is no failure here, STEP_OPTIONAL for any, or 0 */
    const char *advice; /* should it fail; NULL if the machine's rules are the likely cause */
};

struct plan {
    struct step *steps;
    size_t count;
};

void plan_drop(struct plan *plan);

/* Copies the step's strings, but not its content or advice. `path` is absolute, within `root`; that
 * is "" for a path that neither an image nor a sandbox has had a hand in. */
void plan_add(struct plan *plan, const char *root, const char *path, struct step step);

/* Adds a step of this kind for each folder on the way to `path` that lies beneath `from`. */
void plan_add_way(struct plan *plan, const char *root, const char *from, const char *path,
                  enum step_kind kind);

static inline mode_t place_mode(bool is_folder) {
    return is_folder ? S_IFDIR | 0755 : S_IFREG | 0644;
}

void plan_add_place(struct plan *plan, const char *root, const char *path, bool is_folder);

/* Safe between fork and exec. Returns the step that failed, with errno set, or NULL. */
const struct step *plan_apply(const struct plan *plan);

/* What the step does, for an error message; the caller frees it. */
char *step_describe(const struct step *step);
