#include "runtime/mounts.h"

#include "core/file.h"
#include "core/mem.h"
#include "wire/message.h"

void mounts_drop(struct mounts *mounts) {
    for (size_t i = 0; i < mounts->count; i++) {
        free(mounts->items[i].source);
        free(mounts->items[i].target);
    }
    free(mounts->items);
    *mounts = (struct mounts){0};
}

/* Sorting by target is enough: a folder's path is a prefix of all that lie in it. */
void mounts_add(struct mounts *mounts, enum mount_kind kind, const char *source,
                const char *target) {
    struct mount added = {kind, xstrdup(source ? source : ""), xstrdup(target)};
    size_t at = 0;

    while (at < mounts->count && strcmp(mounts->items[at].target, added.target) < 0) {
        at++;
    }
    if (at < mounts->count && strcmp(mounts->items[at].target, added.target) == 0) {
        free(mounts->items[at].source);
        free(mounts->items[at].target);
    } else {
        mounts->items = xgrow(mounts->items, mounts->count, sizeof added);
        memmove(&mounts->items[at + 1], &mounts->items[at], (mounts->count++ - at) * sizeof added);
    }
    mounts->items[at] = added;
}

const struct mount *mounts_find(const struct mounts *mounts, const char *path) {
    for (size_t i = mounts->count; i-- > 0;) {
        if (path_within(path, mounts->items[i].target)) {
            return &mounts->items[i];
        }
    }
    return NULL;
}

char *mounts_host_path(const struct mounts *mounts, const char *path) {
    const struct mount *mount = mounts_find(mounts, path);

    if (!mount || !*mount->source) {
        return NULL;
    }
    const char *rest = path_within(path, mount->target);
    return xasprintf("%s%s", *rest && strcmp(mount->source, "/") == 0 ? "" : mount->source, rest);
}

void mounts_pin_parents(struct mounts *mounts, const char *path) {
    SCOPED(mem) char *parent = xstrdup(path);

    for (char *slash = parent; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        const struct mount *mount = mounts_find(mounts, parent);
        if (mount && mount->kind == MOUNT_SHARED) {
            SCOPED(mem) char *source = mounts_host_path(mounts, parent);
            mounts_add(mounts, MOUNT_SHARED, source, parent);
        }
    }
}

int mounts_verify(const struct mounts *mounts, struct err *e) {
    for (size_t i = 0; i < mounts->count; i++) {
        const char *source = mounts->items[i].source;
        SCOPED(mem) char *real = *source ? realpath(source, NULL) : xstrdup("");
        if (!real) {
            return err_sys(e, "cannot mount %s", source);
        }
        if (strcmp(real, source) != 0) {
            return err_set(e, -ELOOP, "will not mount %s, which now leads through a link", source);
        }
    }
    return 0;
}

bool mounts_have(const struct mounts *mounts, enum mount_kind kind) {
    for (size_t i = 0; i < mounts->count; i++) {
        if (mounts->items[i].kind == kind) {
            return true;
        }
    }
    return false;
}

static struct strv targets_of(const struct mounts *mounts, unsigned kinds) {
    struct strv targets = {0};

    for (size_t i = 0; i < mounts->count; i++) {
        if (kinds >> mounts->items[i].kind & 1) {
            strv_add(&targets, mounts->items[i].target);
        }
    }
    return targets;
}

/* The runtime makes them, as root. */
static void add_folders_on_the_way(const struct mounts *mounts, const char *target,
                                   struct strv *folders) {
    SCOPED(mem) char *parent = xstrdup(target);

    for (char *slash = parent + strlen(GUEST_WORKSPACE); (slash = strchr(slash + 1, '/'));
         *slash = '/') {
        *slash = '\0';
        if (!mounts_find(mounts, parent) && !strv_has(folders, parent)) {
            strv_add(folders, parent);
        }
    }
}

struct strv mounts_own_targets(const struct mounts *mounts) {
    struct strv targets = targets_of(mounts, 1 << MOUNT_PRIVATE);

    if (mounts_find(mounts, GUEST_WORKSPACE)) {
        return targets;
    }
    strv_add(&targets, GUEST_WORKSPACE);
    for (size_t i = 0; i < mounts->count; i++) {
        if (path_within(mounts->items[i].target, GUEST_WORKSPACE)) {
            add_folders_on_the_way(mounts, mounts->items[i].target, &targets);
        }
    }
    return targets;
}

struct strv mounts_host_targets(const struct mounts *mounts) {
    return targets_of(mounts, 1 << MOUNT_SHARED | 1 << MOUNT_PROTECTED);
}

struct strv mounts_all_targets(const struct mounts *mounts) {
    return targets_of(mounts, ~0U);
}

bool mounts_code(struct codec *c, struct mounts *m) {
    uint32_t count = (uint32_t)m->count;

    codec_u32(c, &count);
    for (uint32_t i = 0; i < count && !c->failed; i++) {
        uint32_t kind = c->out ? m->items[i].kind : 0;
        const char *source = c->out ? m->items[i].source : NULL;
        const char *target = c->out ? m->items[i].target : NULL;
        codec_u32(c, &kind);
        codec_text(c, &source);
        if (codec_text(c, &target) && !c->out) {
            mounts_add(m, kind, source, target);
        }
    }
    return !c->failed;
}
