/*
 * The spec's mounts. Each is put together in the stage with all that lie in it, and only then moved
 * into the root. So no link there can part a folder from the mounts that guard it.
 */
#include <inttypes.h>
#include <sys/stat.h>

#include "core/file.h"
#include "core/mem.h"
#include "runtime/native/root_private.h"
#include "wire/message.h"

#define WAITING STAGE "/mounts"
#define EMPTY STAGE "/empty"
#define PRIVATE STORAGE "/private"

static bool is_folder(const struct mount *mount) {
    struct stat st;
    return !*mount->source || stat(mount->source, &st) < 0 || S_ISDIR(st.st_mode);
}

/* A target may be longer than a name can be. */
static char *private_folder(const char *target) {
    return xasprintf(PRIVATE "/%016" PRIx64, span_fnv1a(span_of(target)));
}

static void add_bind(struct plan *plan, const struct mount *mount, const char *root,
                     const char *path) {
    bool writable = mount->kind == MOUNT_SHARED || mount->kind == MOUNT_PRIVATE;
    SCOPED(mem)
    char *source = mount->kind == MOUNT_PRIVATE ? private_folder(mount->target)
                   : mount->kind == MOUNT_MASK  ? xstrdup(EMPTY)
                                                : xstrdup(mount->source);

    if (mount->kind == MOUNT_PRIVATE) {
        root_add_own_folder(plan, PRIVATE);
    }
    if (!*mount->source) {
        root_add_own_folder(plan, source);
    }
    plan_add(plan, root, path,
             (struct step){STEP_BIND, .source = source,
                           .flags = writable ? MOUNT_WRITABLE : MOUNT_READ_ONLY});
}

/* The mount that this one lies in directly, or NULL. */
static const struct mount *parent_of(const struct mounts *mounts, size_t index) {
    return mounts_find(&(struct mounts){mounts->items, index}, mounts->items[index].target);
}

/* Nothing is made in a folder of the host's. */
static void add_inner(struct plan *plan, const struct mounts *mounts, size_t index,
                      const struct mount *top, const char *waiting) {
    const struct mount *mount = &mounts->items[index], *parent = parent_of(mounts, index);
    const char *path = path_within(mount->target, top->target);

    if (parent->kind == MOUNT_PRIVATE) {
        plan_add_way(plan, waiting, path_within(parent->target, top->target), path, STEP_PLACE);
        plan_add_place(plan, waiting, path, is_folder(mount));
    }
    add_bind(plan, mount, waiting, path);
}

static void add_tree(struct plan *plan, const struct mounts *mounts, size_t index) {
    const struct mount *top = &mounts->items[index];
    SCOPED(mem) char *waiting = xasprintf(WAITING "-%zu", index);

    plan_add_place(plan, "", waiting, is_folder(top));
    add_bind(plan, top, "", waiting);
    for (size_t i = index + 1; i < mounts->count; i++) {
        if (path_within(mounts->items[i].target, top->target)) {
            add_inner(plan, mounts, i, top, waiting);
        }
    }
    /* A link on the way, such as /var/run, is followed within the root. */
    plan_add_way(plan, ROOT, "", top->target, STEP_FOLDER);
    plan_add_place(plan, ROOT, top->target, is_folder(top));
    plan_add(plan, ROOT, top->target, (struct step){STEP_MOVE, .source = waiting});
}

void root_add_mounts(struct plan *plan, const struct mounts *mounts, bool in_guest_folder) {
    for (size_t i = 0; i < mounts->count; i++) {
        if (!parent_of(mounts, i) &&
            (path_within(mounts->items[i].target, GUEST_FOLDER) != NULL) == in_guest_folder) {
            add_tree(plan, mounts, i);
        }
    }
}
