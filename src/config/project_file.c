#include "config/project_file.h"

#include <sys/stat.h>

#include "base/paths.h"
#include "config/trust.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"

void project_file_drop(struct project_file *file) {
    free(file->project);
    free(file->path);
    buf_drop(&file->text);
    demands_drop(&file->demands);
}

static int refuse_link(const struct project_file *file, struct err *e) {
    return err_set(e, -ELOOP,
                   "%s is reached through a link, which a project could aim at any file of yours. "
                   "Put the file itself there, or name one with --config",
                   file->path);
}

/* As with HUTCH_HOME=~/.hutch, in the home folder: the file has been applied, as the user's. */
static bool is_users_own(const char *folder) {
    SCOPED(mem) char *own = paths_config();
    SCOPED(mem) char *real_own = realpath(own, NULL);

    return real_own && strcmp(real_own, folder) == 0;
}

static int read_text(struct project_file *file, struct err *e) {
    SCOPED(mem) char *path = xasprintf("%s/" PROJECT_CONFIG_FOLDER, file->project);
    SCOPED(fd) int folder = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat st;

    if (folder < 0 || fstat(folder, &st) < 0) {
        return err_sys(e, "%s", file->path);
    }
    if (S_ISLNK(st.st_mode)) {
        return refuse_link(file, e);
    }
    if (!S_ISDIR(st.st_mode) || is_users_own(path)) {
        return err_set(e, -ENOENT, "%s: %s", file->path, strerror(ENOENT));
    }
    SCOPED(fd) int fd = file_open_regular(folder, PROJECT_CONFIG_NAME, O_RDONLY | O_NOFOLLOW, e);
    int r = fd < 0 ? fd : fd_read_all(fd, &file->text);
    if (r == -EFBIG) {
        return err_set(e, r, "%s: larger than the limit of %zu %s", file->path,
                       LIMIT_ARG(file->text.max));
    }
    if (r == -ELOOP) {
        return refuse_link(file, e);
    }
    return r < 0 ? err_set(e, r, "%s: %s", file->path,
                           r == -EINVAL ? "Not a regular file" : strerror(-r))
                 : 0;
}

int project_file_apply(struct project_file *file, struct settings *settings, struct err *e) {
    const char *given = file->working_dir;

    file->path = given ? xasprintf("%s/" PROJECT_CONFIG, given) : xstrdup(PROJECT_CONFIG);
    file->project = realpath(given ? given : ".", NULL);
    if ((file->project ? read_text(file, e) : err_sys(e, "%s", file->path)) < 0) {
        return e->code = e->code == -ENOTDIR ? -ENOENT : e->code;
    }
    settings->project_holds_home = paths_holds_home(file->project);
    return config_text_apply(file->path, buf_span(&file->text), settings, &file->demands, e);
}

static const struct demand *first_demand(const struct demands *demands, bool is_for_pod) {
    for (size_t i = 0; i < demands->count; i++) {
        if (is_for_pod || !demands->items[i].is_for_pod) {
            return &demands->items[i];
        }
    }
    return NULL;
}

int project_file_check_trust(const struct project_file *file, bool is_for_pod, struct err *e) {
    const struct demand *first = first_demand(&file->demands, is_for_pod);
    enum trust trust = TRUST_NONE;

    if (!first) {
        return 0;
    }
    if (trust_check(file->project, buf_span(&file->text), &trust, e) < 0) {
        return err_wrap(e, "%s:%u: %s needs trust, and the record of it is of no use", file->path,
                        first->line, first->key);
    }
    if (trust == TRUST_GIVEN) {
        return 0;
    }
    return err_set(e, PROJECT_FILE_UNTRUSTED,
                   "%s:%u: %s could %s, and %s. "
                   "Read it; to accept it, run `hutch trust%s%s`, or pass --trust for one run",
                   file->path, first->line, first->key,
                   first->is_for_pod ? "widen the sandbox or raise a limit on Kubernetes"
                                     : "widen the sandbox, raise a limit or redirect your key",
                   trust == TRUST_CHANGED ? "the file has changed since you trusted it"
                                          : "you have not trusted the file in this folder",
                   file->working_dir ? " -w " : "", file->working_dir ? file->working_dir : "");
}

/* Values are quoted in ASCII, so that none can pose as another line or reorder its own. */
char *project_file_list_demands(const struct project_file *file) {
    struct buf list = BUF_INIT(SIZE_MAX / 2); /* the file has had its limit */

    buf_printf(&list, "%s/" PROJECT_CONFIG " asks for:\n", file->project);
    for (size_t i = 0; i < file->demands.count; i++) {
        const struct demand *demand = &file->demands.items[i];
        SCOPED(json)
        json_t *value = demand->table ? json_incref(demand->table) : json_text_of(demand->shown);
        SCOPED(mem) char *quoted = json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
        buf_printf(&list, "  line %-3u %-20s %s%s\n", demand->line, demand->key, quoted,
                   demand->is_for_pod ? " (on Kubernetes)" : "");
    }
    return buf_take(&list);
}
