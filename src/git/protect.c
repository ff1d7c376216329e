#include "git/protect.h"

#include "core/utf8.h"
#include "git/path.h"
#include "git/survey.h"

/* Each costs time at every start, and all of them must fit in the keeper's greeting. */
#define MOUNTS_MAX 128
#define MOUNT_BYTES_MAX (64 * KIB)

struct wishes {
    const struct mounts *mounts;
    struct strv paths;  /* all that should have a mount, the most important first */
    struct strv frozen; /* those that should be read-only; the others are only pinned */
};

static bool is_frozen_by_parent(const struct wishes *wishes, const char *path) {
    for (size_t i = 0; i < wishes->frozen.count; i++) {
        const char *rest = path_within(path, wishes->frozen.items[i]);
        if (rest && *rest) {
            return true;
        }
    }
    return false;
}

static void wish(void *context, const struct git_place *place) {
    struct wishes *wishes = context;
    enum git_role role = place->role;
    SCOPED(strv) struct strv inside = {0};

    if (role == GIT_TREE || role == GIT_SIGNPOST || role == GIT_BARE_HEAD ||
        !(S_ISDIR(place->st.st_mode) || S_ISREG(place->st.st_mode)) ||
        !utf8_valid(span_of(place->path))) { /* an engine is told its mounts in JSON */
        return;
    }
    git_path_find_writable(wishes->mounts, place->path, &inside);
    if (inside.count > 0 && !strv_has(&wishes->paths, place->path)) {
        strv_add(&wishes->paths, place->path);
    }
    if (inside.count > 0 && role != GIT_FOLDER && !strv_has(&wishes->frozen, place->path)) {
        strv_add(&wishes->frozen, place->path);
    }
}

/* The most that a mount and the pins on the way to it can add to the greeting. */
static size_t bytes_for(const char *source, const char *target) {
    size_t bytes = 0;

    for (const char *slash = target; slash; slash = strchr(slash + 1, '/')) {
        bytes += strlen(source) + strlen(target);
    }
    return bytes;
}

static bool has_room(const struct mounts *mounts, const char *source, const char *target) {
    size_t bytes = bytes_for(source, target);

    for (size_t i = 0; i < mounts->count; i++) {
        bytes += strlen(mounts->items[i].source) + strlen(mounts->items[i].target);
    }
    return mounts->count < MOUNTS_MAX && bytes < MOUNT_BYTES_MAX;
}

static bool cover(struct mounts *mounts, enum mount_kind kind, const char *path,
                  const struct strv *chosen) {
    SCOPED(strv) struct strv inside = {0};

    git_path_find_writable(mounts, path, &inside);
    for (size_t i = 0; i < inside.count; i++) {
        if (strv_has(chosen, inside.items[i])) {
            continue;
        }
        if (!has_room(mounts, path, inside.items[i])) {
            return false;
        }
        mounts_pin_parents(mounts, inside.items[i]);
        mounts_add(mounts, kind, path, inside.items[i]);
    }
    return true;
}

void git_protect(const char *project, const struct strv *chosen, struct mounts *mounts,
                 const struct notifier *notifier) {
    struct wishes wishes = {.mounts = mounts};
    bool complete = git_survey(project, &(struct strv){0}, (struct git_visitor){wish, &wishes});

    for (size_t i = 0; i < wishes.paths.count; i++) {
        const char *path = wishes.paths.items[i];
        enum mount_kind kind = strv_has(&wishes.frozen, path) ? MOUNT_PROTECTED : MOUNT_SHARED;
        /* A pin within a read-only folder would be a writable hole in it. */
        if (!is_frozen_by_parent(&wishes, path)) {
            complete &= cover(mounts, kind, path, chosen);
        }
    }
    if (!complete) {
        notify(notifier, NOTICE_INFO,
               "there are too many submodules or worktrees to make all their hooks and config "
               "read-only; the rest are checked after each command");
    }
    strv_drop(&wishes.paths);
    strv_drop(&wishes.frozen);
}
