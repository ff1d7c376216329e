#include "snapshot/latch.h"

#include <sys/stat.h>

#include "core/fd.h"
#include "core/mem.h"
#include "git/path.h"

/* An O_PATH descriptor and its node, without the content; or -1 unless it is a file or a folder. */
static int look(const struct latches *latches, const char *path, struct stat *st,
                struct node *out) {
    SCOPED(mem) char *whole = xasprintf("%s/%s", vault_project(latches->vault), path);
    SCOPED(fd) int fd = git_path_open(whole, O_PATH);

    if (fd < 0 || fstat(fd, st) < 0 || (!S_ISREG(st->st_mode) && !S_ISDIR(st->st_mode))) {
        return -1;
    }
    *out = (struct node){S_ISDIR(st->st_mode) ? NODE_FOLDER : NODE_FILE, st->st_mode & ACCESSPERMS};
    return fd_take(&fd);
}

static bool has_mode_of(const struct node *node, const struct node *other) {
    return node->kind == other->kind && node->mode == other->mode;
}

static void open_one(struct latches *latches, const char *path) {
    struct node shut;
    struct stat st;
    SCOPED(fd) int fd = look(latches, path, &st, &shut);

    if (fd < 0 || st.st_uid != geteuid()) {
        return;
    }
    struct node open = shut;
    open.mode |= shut.kind == NODE_FOLDER ? S_IRUSR | S_IXUSR : S_IRUSR;
    if (open.mode != shut.mode && git_path_set_mode(fd, st.st_mode | open.mode)) {
        changes_add(&latches->opened, path, shut, open);
    }
}

/* The fault may lie with a folder that can be listed but not entered. */
static void open_way(struct latches *latches, const char *path) {
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        SCOPED(mem) char *folder = xmemdup(path, (size_t)(slash - path));
        open_one(latches, folder);
    }
    open_one(latches, path);
}

static bool is_wanted(const struct latches *latches, struct finder *earlier, const char *path) {
    struct err ignored;
    struct node node;

    return finder_find(earlier, path, &node, &ignored) == 0 &&
           (node_is_stored(&node) || (latches->opens_new && node.kind == NODE_ABSENT));
}

static void open_left_out(struct latches *latches, const struct oid *tracked,
                          const struct strv *left_out) {
    SCOPED(finder) struct finder *earlier = finder_new(latches->vault, tracked);

    for (size_t i = 0; i < left_out->count; i++) {
        if (is_wanted(latches, earlier, left_out->items[i])) {
            open_way(latches, left_out->items[i]);
        }
    }
}

static int set_modes(const struct latches *latches, bool opens, struct oid *tree, struct err *e) {
    SCOPED(finder) struct finder *finder = finder_new(latches->vault, tree);
    SCOPED(changes) struct changes edits = {0};
    struct oid old = *tree;

    for (size_t i = 0; i < latches->opened.count; i++) {
        const struct change *latch = &latches->opened.items[i];
        struct node found;
        if (finder_find(finder, latch->path, &found, e) < 0) {
            return e->code;
        }
        if (has_mode_of(&found, opens ? &latch->before : &latch->after)) {
            struct node wanted = found;
            wanted.mode = opens ? latch->after.mode : latch->before.mode;
            changes_add(&edits, latch->path, found, wanted);
        }
    }
    if (edits.count == 0) {
        return 0;
    }
    return tree_edit(latches->vault, &old, &edits, tree, e) < 0 ? e->code
                                                                : vault_flush(latches->vault, e);
}

/* Each round gets one folder deeper. The bound is for a sandbox that keeps shutting them. */
int latches_take(struct latches *latches, struct camera *camera, const struct oid *tracked,
                 size_t tracked_count, const struct cancel *cancel, struct oid *out,
                 struct err *e) {
    for (size_t round = 0;; round++) {
        SCOPED(shot) struct shot shot = {0};
        size_t opened = latches->opened.count;

        if (camera_take(camera, tracked, tracked_count, cancel, &shot, e) < 0) {
            return e->code;
        }
        for (size_t i = 0; i < tracked_count && round < WALK_DEPTH_MAX; i++) {
            open_left_out(latches, &tracked[i], &shot.left_out);
        }
        if (latches->opened.count == opened) {
            *out = shot.tree;
            return set_modes(latches, false, out, e);
        }
    }
}

int latches_open_in(const struct latches *latches, struct oid *tree, struct err *e) {
    return set_modes(latches, true, tree, e);
}

void latches_follow(struct latches *latches, const struct oid *tree) {
    SCOPED(finder) struct finder *finder = finder_new(latches->vault, tree);
    struct err ignored;
    struct node node;

    for (size_t i = 0; i < latches->opened.count; i++) {
        struct change *latch = &latches->opened.items[i];
        if (finder_find(finder, latch->path, &node, &ignored) == 0 &&
            !has_mode_of(&node, &latch->before)) {
            latch->before = latch->after;
        }
    }
}

void latches_drop(struct latches *latches) {
    for (size_t i = latches->opened.count; i-- > 0;) {
        const struct change *latch = &latches->opened.items[i];
        struct node found;
        struct stat st;
        SCOPED(fd) int fd = look(latches, latch->path, &st, &found);

        if (fd >= 0 && has_mode_of(&found, &latch->after)) {
            git_path_set_mode(fd, (st.st_mode & ~(mode_t)ACCESSPERMS) | latch->before.mode);
        }
    }
    changes_drop(&latches->opened);
}

mode_t latch_project_mode(const char *project) {
    struct stat st;

    return stat(project, &st) == 0 ? st.st_mode : 0;
}

bool latch_reopen_project(const char *project, mode_t mode) {
    SCOPED(fd) int fd = git_path_open_folder(project);
    struct stat st;

    return fd >= 0 && fstat(fd, &st) == 0 && (mode & ~st.st_mode & S_IRWXU) &&
           git_path_set_mode(fd, mode);
}
