#include "session/outside.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/paths.h"
#include "core/mem.h"
#include "session/exposure.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

/* What is missing may be made later, so it is judged by the nearest folder that exists. */
static bool is_in_reach(const struct project *project, const char *path) {
    SCOPED(mem) char *real = NULL;
    const char *slash = strrchr(path, '/');

    int r = exposure_resolve(project, path, &real, &(struct err){0});
    if (r == -ENOENT && slash && slash > path) {
        SCOPED(mem) char *parent = xmemdup(path, (size_t)(slash - path));
        return is_in_reach(project, parent);
    }
    return r == -ELOOP || (r == 0 && exposure_folder(project, real));
}

void outside_add_variables(const struct project *project, struct strv *env) {
    static const char *const passed[] = {"HOME", "LANG", "LOGNAME", "SHELL", "TERM", "USER"};
    struct span rest = span_of(paths_getenv("PATH") ? paths_getenv("PATH") : "");
    SCOPED(buf) struct buf path = BUF_INIT(rest.len);

    for (size_t i = 0; i < COUNT(passed); i++) {
        const char *value = settings_getenv(project->asked, passed[i]);
        if (value) {
            strv_setenv(env, passed[i], value);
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

static int check_file(const struct project *project, const char *path, struct err *e) {
    return *path == '/' && is_in_reach(project, path)
               ? err_set(e, -EPERM,
                         "a sandbox can change %s, so it is not run on the host. Install it "
                         "elsewhere, or run it inside, from a config without host = true",
                         path)
               : 0;
}

/* The table may have set the PATH, and an installed program may be a link into the project. */
static int check_search(const struct project *project, const char *name, const char *path,
                        struct err *e) {
    bool is_found = *name == '/';

    for (struct span rest = span_of(path), part; span_split(&rest, ':', &part);) {
        SCOPED(mem) char *file = xasprintf("%.*s/%s", SPAN_ARG(part), is_found ? "" : name);
        if (check_file(project, file, e) < 0) {
            return e->code;
        }
        is_found |= access(file, X_OK) == 0;
    }
    return 0;
}

/* What follows a long option may be its value, or the script after a switch. */
static bool is_data(const char *before, const char *word) {
    static const char *const scripts[] = {".py", ".js", ".mjs", ".cjs", ".ts",  ".mts",
                                          ".sh", ".rb", ".pl",  ".php", ".jar", ".lua"};
    struct stat st;

    if (stat(word, &st) == 0 && S_ISDIR(st.st_mode)) {
        return true;
    }
    for (size_t i = 0; i < COUNT(scripts); i++) {
        if (span_ends(span_of(word), scripts[i])) {
            return false;
        }
    }
    return span_starts(span_of(before), "--") && before[2] && !strchr(before, '=');
}

int outside_check_command(const struct project *project, const struct strv *argv,
                          const struct strv *env, struct err *e) {
    if (strchr(*argv->items, '/') && **argv->items != '/') {
        return err_set(e, -EINVAL, "on the host it starts in /, so write %s as an absolute path",
                       *argv->items);
    }
    for (size_t i = 0; i < argv->count; i++) {
        if ((i == 0 || !is_data(argv->items[i - 1], argv->items[i])) &&
            check_file(project, argv->items[i], e) < 0) {
            return e->code;
        }
    }
    return check_search(project, *argv->items, strv_getenv(env, "PATH"), e);
}
