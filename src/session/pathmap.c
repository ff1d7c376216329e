#include "session/pathmap.h"

#include "core/file.h"
#include "core/mem.h"
#include "session/copying.h"

char *pathmap_normal(const char *path) {
    SCOPED(buf) struct buf normal = BUF_INIT(PATH_MAX - 1);
    struct span rest = span_of(path);

    if (*path != '/') {
        return NULL;
    }
    for (struct span part; span_split(&rest, '/', &part);) {
        if (span_is(part, "..")) {
            const char *slash = strrchr(buf_text(&normal), '/');
            buf_truncate(&normal, slash ? (size_t)(slash - normal.ptr) : 0);
        } else if (part.len > 0 && !span_is(part, ".")) {
            buf_printf(&normal, "/%.*s", SPAN_ARG(part));
        }
    }
    return normal.overflowed ? NULL : xstrdup(normal.len > 0 ? normal.ptr : "/");
}

/* The path with `to` in place of the folder `from`, or NULL if it does not lie there. */
static char *moved(const char *path, const char *from, const char *to) {
    const char *rest = path_within(path, from);
    SCOPED(mem) char *joined = rest ? xasprintf("%s/%s", to, rest) : NULL;

    return joined ? pathmap_normal(joined) : NULL;
}

static bool is_left_out_of_copy(const struct project *project, const char *on_host) {
    const char *rest = path_within(on_host, project->path);

    for (size_t i = 0; *rest && i < project->exclusions.paths.count; i++) {
        if (path_within(rest + 1, project->exclusions.paths.items[i])) {
            return true;
        }
    }
    return copying_hides(project, on_host);
}

static char *find_on_host(const struct project *project, const char *inside) {
    if (!project->is_copied || mounts_find(&project->spec.mounts, inside)) {
        return mounts_host_path(&project->spec.mounts, inside);
    }
    SCOPED(mem) char *on_host = moved(inside, project->inside, project->path);
    return on_host && !is_left_out_of_copy(project, on_host) ? mem_take(&on_host) : NULL;
}

char *pathmap_to_host(const struct project *project, const char *inside) {
    SCOPED(mem) char *path = pathmap_normal(inside);

    if (!path) {
        return NULL;
    }
    if (mounts_find(&project->spec.mounts, path) || path_within(path, project->inside)) {
        return find_on_host(project, path);
    }
    /* The project's own path leads to the workspace inside, too. */
    SCOPED(mem)
    char *meant = project->spec.project ? moved(path, project->path, project->inside) : NULL;
    return meant ? find_on_host(project, meant) : NULL;
}

/* Where a folder of the host's puts `on_host`, unless something else covers that place. */
static char *shown_at(const struct project *project, const char *on_host, const char *source,
                      const char *target) {
    SCOPED(mem) char *inside = moved(on_host, source, target);
    SCOPED(mem) char *back = inside ? find_on_host(project, inside) : NULL;

    return back && strcmp(back, on_host) == 0 ? mem_take(&inside) : NULL;
}

char *pathmap_to_inside(const struct project *project, const char *on_host) {
    const struct mounts *mounts = &project->spec.mounts;
    SCOPED(mem) char *path = pathmap_normal(on_host);

    if (!path) {
        return NULL;
    }
    char *inside = shown_at(project, path, project->path, project->inside);
    for (size_t i = 0; !inside && i < mounts->count; i++) {
        if (*mounts->items[i].source) {
            inside = shown_at(project, path, mounts->items[i].source, mounts->items[i].target);
        }
    }
    return inside;
}
