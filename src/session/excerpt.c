#include "session/excerpt.h"

#include <sys/stat.h>

#include "base/document.h"
#include "base/paths.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "core/utf8.h"
#include "session/copying.h"

#define LINKS_MAX 40
#define PATIENCE_MS 3000

struct trail {
    const struct project *project;
    struct buf real; /* so far; empty for the root */
    unsigned links;
    const char *bounds; /* the folder of the first link that a sandbox could have planted */
};

const char *excerpt_exposed_folder(const struct project *project, const char *path) {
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
    const char *bounds = excerpt_exposed_folder(project, link);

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

static bool is_hutchs_own(const char *path) {
    SCOPED(strv) struct strv folders = {0};

    paths_own(&folders);
    for (size_t i = 0; i < folders.count; i++) {
        SCOPED(mem) char *real = realpath(folders.items[i], NULL);
        if (real && path_within(path, real)) {
            return true;
        }
    }
    return false;
}

int excerpt_resolve(const struct project *project, const char *path, char **out, struct err *e) {
    SCOPED(trail) struct trail trail = {project, BUF_INIT(PATH_MAX)};
    SCOPED(mem) char *cwd = *path == '/' ? NULL : getcwd(NULL, 0);

    buf_add_text(&trail.real, cwd && strcmp(cwd, "/") != 0 ? cwd : "");
    int r = follow(&trail, span_of(path));
    if (r < 0) {
        return err_set(e, r, "%s: %s", path, strerror(-r));
    }
    const char *real = trail.real.len > 0 ? trail.real.ptr : "/";
    if (trail.bounds && (!path_within(real, trail.bounds) || is_hutchs_own(real))) {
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

/* A stray byte, as from Latin-1, costs one character and not the file. */
static int convert(const char *path, struct span bytes, struct excerpt *out, struct err *e) {
    SCOPED(buf) struct buf repaired = BUF_INIT(bytes.len * strlen(UTF8_REPLACEMENT));
    SCOPED(buf) struct buf text = BUF_INIT(repaired.max);
    struct span unmarked = bytes;

    if (document_encoding(&unmarked) == ENCODING_UTF8 && !memchr(bytes.ptr, '\0', bytes.len)) {
        utf8_repair(&repaired, span_head(bytes, bytes.len - out->is_cut * utf8_unfinished(bytes)));
        bytes = buf_span(&repaired);
    }
    if (document_convert(path, bytes, &text, e) < 0) {
        return e->code;
    }
    buf_add(&out->text, utf8_head(buf_span(&text), out->text.max));
    out->is_cut |= out->text.len < text.len;
    return 0;
}

/* The kernel knows by which way it came, whatever has been swapped since the path was resolved. */
static bool is_at(int fd, const char *path) {
    SCOPED(mem) char *name = xasprintf("/proc/self/fd/%d", fd);
    char actual[PATH_MAX];

    ssize_t len = readlink(name, actual, sizeof actual);
    return len > 0 && span_is((struct span){actual, (size_t)len}, path);
}

int excerpt_from_host(const struct project *project, const char *path, struct excerpt *out,
                      struct err *e) {
    SCOPED(buf) struct buf bytes = BUF_INIT(out->text.max);
    SCOPED(mem) char *real = NULL;

    if (excerpt_resolve(project, path, &real, e) < 0) {
        return e->code;
    }
    SCOPED(fd) int fd = file_open_regular(AT_FDCWD, real, O_RDONLY, e);
    if (fd < 0) {
        return fd;
    }
    int r = is_at(fd, real) ? fd_read_all(fd, &bytes) : -ESTALE;
    if (r < 0 && r != -EFBIG) {
        return err_set(e, r, "%s: %s", path, strerror(-r));
    }
    out->is_cut = r == -EFBIG;
    return convert(path, buf_span(&bytes), out, e);
}

static int sort_failure(int code, const char *path, const struct cancel *cancel, struct err *e) {
    if (code == CANCEL_EXPIRED && cancel_check(cancel, e) == 0) {
        return err_set(e, -ETIMEDOUT, "%s took over %d s to read", path, PATIENCE_MS / 1000);
    }
    return code == -ENOTDIR ? e->code = -ENOENT : code;
}

static int collect(void *context, bool is_stderr, struct span bytes, struct err *e) {
    struct buf *all = context;
    size_t room = buf_room(all);

    (void)is_stderr;
    buf_add(all, span_head(bytes, room));
    return bytes.len > room ? err_set(e, -EFBIG, "enough was read") : 0;
}

int excerpt_from_sandbox(const struct sandbox *sandbox, const char *path,
                         const struct cancel *cancel, struct excerpt *out, struct err *e) {
    SCOPED(buf) struct buf bytes = BUF_INIT(out->text.max);
    struct cancel limited = cancel_within(cancel, PATIENCE_MS);

    int r = sandbox_read(sandbox, path, (struct output){collect, &bytes}, &limited, e);
    if (r < 0 && r != -EFBIG) {
        return sort_failure(r, path, cancel, e);
    }
    out->is_cut = r == -EFBIG;
    return convert(path, buf_span(&bytes), out, e);
}

int excerpt_search(const struct sandbox *sandbox, enum operation operation,
                   struct search_request search, struct entries *out, const struct cancel *cancel,
                   struct err *e) {
    struct cancel limited = cancel_within(cancel, PATIENCE_MS);

    return sort_failure(sandbox_search(sandbox, operation, search, out, &limited, e), search.path,
                        cancel, e);
}
