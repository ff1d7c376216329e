#include "session/volumes.h"

#include "base/paths.h"
#include "core/file.h"
#include "core/mem.h"
#include "wire/message.h"

/* Makes a path inside absolute and plain, going by its spelling alone. */
static int resolve_target(struct span given, char **out, struct err *e) {
    static const char *const reserved[] = {"/proc", "/sys", "/dev", GUEST_FOLDER};
    SCOPED(buf) struct buf path = BUF_INIT(PATH_MAX);
    struct span part;

    buf_add_text(&path, span_starts(given, "/") ? "" : GUEST_WORKSPACE);
    while (span_split(&given, '/', &part)) {
        if (span_is(part, "..")) {
            return err_set(e, -EINVAL, "write the path inside without \"..\"");
        }
        if (part.len > 0 && !span_is(part, ".")) {
            buf_printf(&path, "/%.*s", SPAN_ARG(part));
        }
    }
    bool taken = path.len == 0 || path.overflowed || span_is(buf_span(&path), GUEST_WORKSPACE) ||
                 span_is(buf_span(&path), "/etc");
    for (size_t i = 0; i < COUNT(reserved); i++) {
        taken |= path_within(buf_text(&path), reserved[i]) != NULL;
    }
    if (taken) {
        return err_set(e, -EINVAL, "the sandbox needs %s for itself; choose another path inside",
                       path.len > 0 ? path.ptr : "/");
    }
    *out = buf_take(&path);
    return 0;
}

static int check_mount_point(const struct mounts *mounts, const char *target, struct err *e) {
    SCOPED(mem) char *on_host = mounts_host_path(mounts, target);
    SCOPED(mem) char *real = on_host ? realpath(on_host, NULL) : NULL;

    if (on_host && !real) {
        return err_set(e, -ENOENT,
                       "%s must exist to be mounted on, and hutch makes nothing in your folders. "
                       "Create it first, with mkdir",
                       on_host);
    }
    if (on_host && strcmp(real, on_host) != 0) {
        return err_set(e, -ELOOP, "%s leads through a link; name a real folder", on_host);
    }
    return 0;
}

static int add(struct mounts *mounts, enum mount_kind kind, const char *source, struct span inside,
               struct err *e) {
    SCOPED(mem) char *target = NULL;

    if (resolve_target(inside, &target, e) < 0 || check_mount_point(mounts, target, e) < 0) {
        return e->code;
    }
    mounts_add(mounts, kind, source, target);
    return 0;
}

static char *expand_home(struct span path) {
    bool in_home = span_is(path, "~") || span_starts(path, "~/");
    SCOPED(mem) char *home = in_home ? paths_home() : xstrdup("");

    return xasprintf("%s%.*s", home, SPAN_ARG(span_after(path, in_home)));
}

int volumes_add_shared(struct mounts *mounts, const char *volume, struct err *e) {
    struct span rest = span_of(volume);
    bool read_only = span_ends(rest, ":ro");

    rest.len -= read_only || span_ends(rest, ":rw") ? strlen(":ro") : 0;
    const char *colon = memrchr(rest.ptr, ':', rest.len);
    if (!colon || colon == rest.ptr || colon[1] != '/') {
        return err_set(
            e, -EINVAL,
            "--volume %s: write HOST:INSIDE or HOST:INSIDE:ro, where INSIDE starts with /", volume);
    }
    SCOPED(mem) char *given = expand_home(span_shift(&rest, (size_t)(colon - rest.ptr)));
    SCOPED(mem) char *source = realpath(given, NULL);
    if (!source) {
        return err_sys(e, "--volume %s: %s", volume, given);
    }
    if (add(mounts, read_only ? MOUNT_PROTECTED : MOUNT_SHARED, source, span_after(rest, 1), e) <
        0) {
        return err_wrap(e, "--volume %s", volume);
    }
    return 0;
}

int volumes_add_private(struct mounts *mounts, const char *folder, struct err *e) {
    return add(mounts, MOUNT_PRIVATE, NULL, span_of(folder), e) < 0
               ? err_wrap(e, "--private %s", folder)
               : 0;
}

/* The real path of a folder that may not exist yet. */
static char *real_or_intended(const char *path) {
    char *real = realpath(path, NULL);
    const char *slash = strrchr(path, '/');

    if (real || !*path || strcmp(path, ".") == 0) {
        return real ? real : xstrdup("");
    }
    SCOPED(mem) char *parent = slash ? xmemdup(path, (size_t)(slash - path)) : xstrdup(".");
    SCOPED(mem) char *real_parent = real_or_intended(parent);
    return xasprintf("%s/%s", real_parent, slash ? slash + 1 : path);
}

/* Adds to `places` each path inside at which the folder shows. */
static void find_places(const struct mounts *mounts, const char *own, struct strv *places) {
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = &mounts->items[i];
        const char *rest = *mount->source ? path_within(own, mount->source) : NULL;
        SCOPED(mem) char *place = rest ? xasprintf("%s%s", mount->target, rest) : NULL;
        if (place && mounts_find(mounts, place) == mount) {
            strv_add(places, place);
        }
    }
}

static int hide(struct mounts *mounts, const char *folder, struct err *e) {
    SCOPED(mem) char *own = real_or_intended(folder);
    SCOPED(mem) char *within = xasprintf("%s/.", own);
    SCOPED(strv) struct strv places = {0};

    find_places(mounts, own, &places);
    /* If it were missing, the sandbox could make it, and write the next run's settings. */
    if (places.count > 0 && file_make_parents(within, 0700, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < places.count; i++) {
        mounts_pin_parents(mounts, places.items[i]);
        mounts_add(mounts, MOUNT_MASK, NULL, places.items[i]);
    }
    return 0;
}

/* A mask covers a folder within a mount, and not a mount that starts within the folder. */
static int refuse_store(const char *source, struct err *e) {
    static const struct {
        const char *name, *why;
    } stores[] = {
        {"conversations", "conversations are stored. To show it one, use `hutch session export`"},
        {"workspaces", "workspaces are kept. To take files out of one, use `hutch cp`"},
        {"scratch", "other sandboxes have their files"},
        {"images", "the images of other sandboxes are stored"},
        {"snapshots", "the snapshots of all projects are stored"},
        {"trust", "hutch notes which configs you trust"},
    };
    SCOPED(mem) char *given = paths_data();
    SCOPED(mem) char *data = real_or_intended(given);

    for (size_t i = 0; i < COUNT(stores); i++) {
        SCOPED(mem) char *path = xasprintf("%s/%s", data, stores[i].name);
        SCOPED(mem) char *moved = readlink(path, &(char){0}, 1) > 0 ? real_or_intended(path) : NULL;
        if (path_within(source, moved ? moved : path)) {
            return err_set(e, -EPERM, "no sandbox may see %s, where %s", source, stores[i].why);
        }
    }
    return 0;
}

static void exclude(struct strv *paths, const char *rest) {
    if (rest && *rest && !strv_has(paths, rest + 1)) {
        strv_add(paths, rest + 1);
    }
}

int volumes_exclude(const struct mounts *mounts, const char *project, struct strv *paths,
                    struct err *e) {
    SCOPED(strv) struct strv folders = {0};

    for (size_t i = 0; i < mounts->count; i++) {
        exclude(paths, path_within(mounts->items[i].target, GUEST_WORKSPACE));
    }
    paths_own(&folders);
    for (size_t i = 0; i < folders.count; i++) {
        SCOPED(mem) char *own = real_or_intended(folders.items[i]);
        if (strcmp(own, project) == 0) {
            return err_set(e, -EPERM,
                           "%s holds hutch's own files, and cannot be the project; work in "
                           "another folder",
                           own);
        }
        exclude(paths, path_within(own, project));
    }
    return refuse_store(project, e);
}

int volumes_hide_own(struct mounts *mounts, struct err *e) {
    SCOPED(strv) struct strv folders = {0};

    for (size_t i = 0; i < mounts->count; i++) {
        if (*mounts->items[i].source && refuse_store(mounts->items[i].source, e) < 0) {
            return e->code;
        }
    }
    paths_own(&folders);
    for (size_t i = 0; i < folders.count; i++) {
        if (hide(mounts, folders.items[i], e) < 0) {
            return e->code;
        }
    }
    return 0;
}
