#include "session/exposure.h"

#include <unistd.h>

#include "base/paths.h"
#include "core/file.h"
#include "core/mem.h"
#include "session/copying.h"

#define LINKS_MAX 40

struct trail {
    const struct project *project;
    struct buf real; /* so far; empty for the root */
    unsigned links;
    const char *bounds; /* the folder of the first link that a sandbox could have planted */
};

const char *exposure_folder(const struct project *project, const char *path) {
    const struct mounts *mounts = &project->spec.mounts;

    /* However it is mounted today, an earlier sandbox may have written it. */
    if (path_within(path, project->path) && !paths_holds_home(project->path)) {
        return project->path;
    }
    for (size_t i = 0; i < mounts->count; i++) {
        if (mounts->items[i].kind == MOUNT_SHARED && path_within(path, mounts->items[i].source)) {
            return mounts->items[i].source;
        }
    }
    return NULL;
}

static const char *find_bounds(const struct project *project, const char *link) {
    const char *const *foreign = project->settings.foreign_folders;
    const char *bounds = exposure_folder(project, link);

    for (size_t i = 0; !bounds && i < COUNT(project->settings.foreign_folders); i++) {
        bounds = foreign[i] && path_within(link, foreign[i]) ? foreign[i] : NULL;
    }
    return bounds;
}

static void trail_drop(struct trail *trail) {
    buf_drop(&trail->real);
}

static void step_up(struct trail *trail) {
    const char *slash = strrchr(buf_text(&trail->real), '/');
    buf_truncate(&trail->real, slash ? (size_t)(slash - trail->real.ptr) : 0);
}

/* Each link is read once, so one that changes meanwhile cannot pass for something else. */
static int follow(struct trail *trail, struct span path) {
    char target[PATH_MAX];

    if (span_starts(path, "/")) {
        buf_clear(&trail->real);
    }
    for (struct span part; span_split(&path, '/', &part);) {
        if (span_is(part, "..")) {
            step_up(trail);
        }
        if (part.len == 0 || span_is(part, ".") || span_is(part, "..")) {
            continue;
        }
        if (!buf_printf(&trail->real, "/%.*s", SPAN_ARG(part))) {
            return -ENAMETOOLONG;
        }
        ssize_t len = readlink(trail->real.ptr, target, sizeof target);
        if (len < 0 && errno != EINVAL) {
            return errno == ENOTDIR ? -ENOENT : -errno;
        }
        if (len >= 0) {
            if (!trail->bounds) {
                trail->bounds = find_bounds(trail->project, trail->real.ptr);
            }
            step_up(trail);
            int r = ++trail->links > LINKS_MAX ? -ELOOP
                                               : follow(trail, (struct span){target, (size_t)len});
            if (r < 0) {
                return r;
            }
        }
    }
    return 0;
}

int exposure_resolve(const struct project *project, const char *path, char **out, struct err *e) {
    SCOPED(trail) struct trail trail = {project, BUF_INIT(PATH_MAX)};
    SCOPED(mem) char *cwd = *path == '/' ? NULL : getcwd(NULL, 0);

    buf_add_text(&trail.real, cwd && strcmp(cwd, "/") != 0 ? cwd : "");
    int r = follow(&trail, span_of(path));
    if (r < 0) {
        return err_set(e, r, "%s: %s", path, strerror(-r));
    }
    const char *real = trail.real.len > 0 ? trail.real.ptr : "/";
    if (trail.bounds && (!path_within(real, trail.bounds) || paths_is_own(real))) {
        return err_set(e, -ELOOP,
                       "%s is reached through a link in %s, which anyone could have aimed "
                       "at your files. Name its real path",
                       path,
                       strcmp(trail.bounds, project->path) == 0 ? "the project" : trail.bounds);
    }
    if (copying_hides(project, real)) {
        return err_set(e, -EACCES, "%s is hidden by --hide, so the model may not read it", path);
    }
    *out = xstrdup(real);
    return 0;
}
