#include "session/outside.h"

#include <sys/stat.h>

#include "base/paths.h"
#include "core/file.h"
#include "core/mem.h"
#include "session/excerpt.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

static bool is_writable_inside(const struct project *project, const char *path) {
    const struct mounts *mounts = &project->spec.mounts;

    for (size_t i = 0; i < mounts->count; i++) {
        if (mounts->items[i].kind == MOUNT_SHARED && path_within(path, mounts->items[i].source)) {
            return true;
        }
    }
    /* However it is mounted today, an earlier sandbox may have written it. */
    return path_within(path, project->path) && !paths_holds_home(project->path);
}

/* What is missing may be made later, so it is judged by the nearest folder that exists. */
static bool is_in_reach(const struct project *project, const char *path) {
    SCOPED(mem) char *real = NULL;
    const char *slash = strrchr(path, '/');

    int r = excerpt_resolve(project, path, &real, &(struct err){0});
    if (r == -ENOENT && slash && slash > path) {
        SCOPED(mem) char *parent = xmemdup(path, (size_t)(slash - path));
        return is_in_reach(project, parent);
    }
    return r == -ELOOP || (r == 0 && is_writable_inside(project, real));
}

void outside_add_variables(const struct project *project, struct strv *env) {
    static const char *const passed[] = {"HOME", "LANG", "LOGNAME", "SHELL", "TERM", "USER"};
    struct span rest = span_of(paths_getenv("PATH") ? paths_getenv("PATH") : "");
    SCOPED(buf) struct buf path = BUF_INIT(rest.len);

    for (size_t i = 0; i < COUNT(passed); i++) {
        if (getenv(passed[i])) {
            strv_setenv(env, passed[i], getenv(passed[i]));
        }
    }
    for (struct span part; span_split(&rest, ':', &part);) {
        SCOPED(mem) char *folder = xmemdup(part.ptr, part.len);
        if (*folder == '/' && !is_in_reach(project, folder)) {
            buf_printf(&path, "%s%s", path.len > 0 ? ":" : "", folder);
        }
    }
    strv_setenv(env, "PATH", path.len > 0 ? path.ptr : DEFAULT_PATH);
}

int outside_check_command(const struct project *project, const struct strv *argv, struct err *e) {
    if (strchr(*argv->items, '/') && **argv->items != '/') {
        return err_set(e, -EINVAL, "on the host it starts in /, so write %s as an absolute path",
                       *argv->items);
    }
    for (size_t i = 0; i < argv->count; i++) {
        const char *word = argv->items[i];
        struct stat st;
        bool is_data = i > 0 && (span_starts(span_of(argv->items[i - 1]), "--") ||
                                 (stat(word, &st) == 0 && S_ISDIR(st.st_mode)));
        if (*word == '/' && !is_data && is_in_reach(project, word)) {
            return err_set(e, -EPERM,
                           "a sandbox can change %s, so it is not run on the host. Install it "
                           "elsewhere, or drop host = true to run it inside",
                           word);
        }
    }
    return 0;
}
