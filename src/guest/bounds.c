#include "guest/bounds.h"

#include <sys/stat.h>

#include "core/file.h"
#include "core/mem.h"

static bool is_hosts(const struct guest_setup *setup, const char *path) {
    for (size_t i = 0; i < setup->host_folders.count; i++) {
        if (path_within(path, setup->host_folders.items[i])) {
            return true;
        }
    }
    return false;
}

void bounds_survey(struct guest_setup *setup) {
    struct strv *folders = &setup->host_folders;

    for (size_t i = 0, given = folders->count; i < given; i++) {
        /* One that lies in another is reached by no further link. */
        struct guest_setup earlier = {.host_folders = {folders->items, i}};
        SCOPED(mem)
        char *real =
            is_hosts(&earlier, folders->items[i]) ? NULL : realpath(folders->items[i], NULL);
        if (real && !strv_has(folders, real)) {
            strv_add(folders, real);
        }
    }
}

int bounds_check_mounts(const struct guest_setup *setup, struct err *e) {
    for (size_t i = 0; i < setup->mount_points.count; i++) {
        const char *target = setup->mount_points.items[i];
        SCOPED(mem) char *real = realpath(target, NULL);
        /* What root may not look into is a folder of the host's, where the host has seen no link.
         */
        if (real ? strcmp(real, target) != 0 : errno != EACCES) {
            return err_set(e, -ELOOP,
                           "%s leads through a link in the workspace, so nothing can be mounted "
                           "there safely. Make the workspace anew, with a real path inside; "
                           "`docker cp` still reaches its files",
                           target);
        }
    }
    return 0;
}

bool bounds_may_change(const struct guest_setup *setup, const char *path) {
    struct stat st;

    if (lstat(path, &st) < 0) {
        return bounds_may_replace(setup, path);
    }
    SCOPED(mem) char *real = realpath(path, NULL);
    return real && !is_hosts(setup, path) && !is_hosts(setup, real);
}

bool bounds_may_replace(const struct guest_setup *setup, const char *path) {
    const char *slash = strrchr(path, '/');
    SCOPED(mem) char *parent = xmemdup(path, slash ? (size_t)(slash - path) : 0);

    return !is_hosts(setup, path) && (!*parent || bounds_may_change(setup, parent));
}
