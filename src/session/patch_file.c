#include "session/patch_file.h"

#include <sys/stat.h>

#include "base/text.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "session/exposure.h"
#include "snapshot/merge/patch.h"

static int open_folder(struct patch_file *file, const char *folder, const char *name,
                       struct err *e) {
    struct stat st;

    file->name = xstrdup(name);
    file->fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (file->fd < 0 || access(folder, W_OK | X_OK) < 0) {
        return err_sys(e, "%s", folder);
    }
    if (!*name || (fstatat(file->fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(st.st_mode))) {
        return err_set(e, -EISDIR, "it is a folder; name a file");
    }
    return 0;
}

static int find_place(struct patch_file *file, const struct project *project, bool is_dry,
                      struct err *e) {
    const char *slash = strrchr(file->given, '/');
    SCOPED(mem)
    char *parent = slash ? xmemdup(file->given, (size_t)(slash - file->given) + 1) : xstrdup(".");
    SCOPED(mem) char *folder = NULL;

    if (strcmp(file->given, "-") == 0) {
        return err_set(e, -EINVAL, "stdout is for the result; name a file, or use `hutch diff`");
    }
    if (exposure_resolve(project, parent, &folder, e) < 0) {
        return e->code;
    }
    if (path_within(folder, project->path) || exposure_folder(project, folder)) {
        return open_folder(file, folder, slash ? slash + 1 : file->given, e);
    }
    if (!is_dry) {
        file->fd = open(file->given, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666);
    }
    return is_dry || file->fd >= 0 ? 0 : err_set(e, -errno, "%s", strerror(errno));
}

int patch_file_open(struct patch_file *file, const struct settings *settings,
                    const struct project *project, struct err *e) {
    *file = (struct patch_file){settings->patch, -1};
    if (file->given && find_place(file, project, settings->dry_run, e) < 0) {
        err_wrap(e, "--patch: cannot write %s", file->given);
        patch_file_drop(file);
        return e->code;
    }
    return 0;
}

static int write_line(void *stream, enum patch_part part, struct span line, struct err *e) {
    (void)part;
    return fwrite(line.ptr, 1, line.len, stream) == line.len ? 0 : err_sys(e, "write");
}

/* Takes `fd`. */
static int write_patch(int fd, const struct checkpoints *checkpoints, struct err *e) {
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "w");
    int r = 0;

    if (!stream) {
        fd_drop(&fd);
        return err_sys(e, "open");
    }
    if (checkpoints->failure.code < 0) {
        r = err_set(e, checkpoints->failure.code, "%s", checkpoints->failure.msg);
    } else if (checkpoints->changes.count > 0) {
        r = patch_write(checkpoints->studio.vault, &checkpoints->changes, 0,
                        (struct patch_sink){write_line, stream}, e);
    }
    return fclose(stream) != 0 && r == 0 ? err_sys(e, "write") : r;
}

static int replace(const struct patch_file *file, const struct checkpoints *checkpoints,
                   struct err *e) {
    char draft[24] = ".hutch-patch-";

    text_random_id(draft + strlen(draft), sizeof draft - strlen(draft));
    int r = write_patch(openat(file->fd, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666),
                        checkpoints, e);
    if (r == 0 && renameat(file->fd, draft, file->fd, file->name) < 0) {
        r = err_sys(e, "replace");
    }
    if (r < 0) {
        unlinkat(file->fd, draft, 0);
    }
    return r;
}

int patch_file_write(struct patch_file *file, const struct checkpoints *checkpoints,
                     struct err *e) {
    if (!file->given) {
        return 0;
    }
    int r = file->name ? replace(file, checkpoints, e)
                       : write_patch(fd_take(&file->fd), checkpoints, e);
    return r < 0 ? err_wrap(e, "--patch: cannot write %s", file->given) : 0;
}

void patch_file_drop(struct patch_file *file) {
    if (file->given) {
        fd_drop(&file->fd);
    }
    free(file->name);
    *file = (struct patch_file){0};
}
