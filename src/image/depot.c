#include "image/depot.h"

#include <sys/file.h>
#include <sys/stat.h>

#include "base/paths.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "image/limits.h"
#include "image/reference.h"

#define MARK "store.json"
#define DRAFT "tmp/draft"

static int lay_out(const struct depot *depot, struct err *e) {
    static const char *const folders[] = {"names", "pins", "images", "layers", "tmp"};
    SCOPED(json) json_t *mark = json_pack("{s:i}", "version", DEPOT_VERSION);

    for (size_t i = 0; i < COUNT(folders); i++) {
        if (mkdirat(depot->fd, folders[i], 0700) < 0 && errno != EEXIST) {
            return err_sys(e, "make the folder %s/%s", depot->path, folders[i]);
        }
    }
    return depot_save(depot, MARK, mark, e);
}

static int check_version(const struct depot *depot, enum depot_access access, struct err *e) {
    SCOPED(json) json_t *mark = NULL;

    int r = depot_load(depot->fd, MARK, &mark, e);
    if (r == -ENOENT) {
        return access == DEPOT_CREATE ? lay_out(depot, e) : r;
    }
    uint64_t version = json_get_count(mark, "version");
    if (version > DEPOT_VERSION) {
        return err_set(e, -EPROTONOSUPPORT,
                       "the images in %s are in version %llu of the format, and this hutch knows "
                       "only version %d. Use a newer hutch",
                       depot->path, (unsigned long long)version, DEPOT_VERSION);
    }
    if (r < 0 && r != -EBADMSG) {
        return err_wrap(e, "%s", depot->path);
    }
    return version > 0
               ? 0
               : err_set(e, -EBADMSG, "%s/" MARK " is damaged. Move that folder away", depot->path);
}

int depot_open(enum depot_access access, struct depot *depot, struct err *e) {
    SCOPED(mem) char *data = paths_data();
    SCOPED(mem) char *path = xasprintf("%s/images/", data);

    if (access == DEPOT_CREATE && file_make_parents(path, 0700, e) < 0) {
        return e->code;
    }
    depot->path = realpath(path, NULL);
    depot->fd = depot->path ? open(depot->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (depot->fd < 0) {
        return err_sys(e, "open %s", path);
    }
    while (flock(depot->fd, access == DEPOT_READ ? LOCK_SH : LOCK_EX) < 0) {
        if (errno != EINTR) {
            return err_sys(e, "lock %s", depot->path);
        }
    }
    return check_version(depot, access, e);
}

void depot_drop(struct depot *depot) {
    if (depot->fd >= 0) {
        flock(depot->fd, LOCK_UN); /* a child that has not yet run its program shares the lock */
    }
    fd_drop(&depot->fd);
    free(mem_take(&depot->path));
}

int depot_list(const struct depot *depot, const char *folder, struct strv *out, struct err *e) {
    SCOPED(mem) char *path = xasprintf("%s/%s", depot->path, folder);
    SCOPED(dir) DIR *dir = opendir(path);

    if (!dir) {
        return err_sys(e, "open %s", path);
    }
    for (const struct dirent *entry; (entry = dir_next(dir));) {
        strv_add(out, entry->d_name);
    }
    strv_sort(out);
    return 0;
}

int depot_hold(const struct depot *depot, const char *folder, const char *name, int how,
               struct err *e) {
    SCOPED(mem) char *path = xasprintf("%s/%s", folder, name);
    SCOPED(fd) int fd = openat(depot->fd, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    return fd < 0 || flock(fd, how | LOCK_NB) < 0 ? err_sys(e, "open %s/%s", depot->path, path)
                                                  : fd_take(&fd);
}

int depot_load(int dir_fd, const char *path, json_t **out, struct err *e) {
    SCOPED(buf) struct buf text = BUF_INIT(4 * IMAGE_JSON_MAX);

    if (file_read(dir_fd, path, &text, e) < 0) {
        return e->code;
    }
    return json_parse(buf_span(&text), out, e) < 0 ? err_wrap(e, "%s is damaged", path) : 0;
}

static int publish(const struct depot *depot, const char *path, int r, struct err *e) {
    if (r == 0 && renameat(depot->fd, DRAFT, depot->fd, path) == 0) {
        return 0;
    }
    r = r < 0 ? r : -errno;
    unlinkat(depot->fd, DRAFT, 0);
    return err_set(e, r, "write %s/%s: %s", depot->path, path, strerror(-r));
}

int depot_save(const struct depot *depot, const char *path, const json_t *value, struct err *e) {
    SCOPED(buf) struct buf text = BUF_INIT(4 * IMAGE_JSON_MAX);

    unlinkat(depot->fd, DRAFT, 0);
    SCOPED(fd) int fd = openat(depot->fd, DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int r = fd < 0 ? -errno : json_write(&text, value) ? fd_write_all(fd, buf_span(&text)) : -EFBIG;
    return publish(depot, path, r == 0 && fsync(fd) < 0 ? -errno : r, e);
}

int depot_link(const struct depot *depot, const char *path, const char *text, struct err *e) {
    unlinkat(depot->fd, DRAFT, 0);
    return publish(depot, path, symlinkat(text, depot->fd, DRAFT) < 0 ? -errno : 0, e);
}

char *depot_read_link(const struct depot *depot, const char *folder, const char *name) {
    SCOPED(mem) char *path = xasprintf("%s/%s", folder, name);
    char text[PATH_MAX];

    ssize_t len = readlinkat(depot->fd, path, text, sizeof text);
    return len < 0 ? NULL : xmemdup(text, (size_t)len);
}

int depot_name_file(const char *name, char **out, struct err *e) {
    SCOPED(mem) char *file = NULL;

    if (reference_normalize(name, &file, e) < 0) {
        return e->code;
    }
    if (strlen(file) > NAME_MAX) {
        return err_set(e, -EINVAL, "the name %.60s... is longer than %d bytes", name, NAME_MAX);
    }
    for (char *slash = file; (slash = strchr(slash, '/'));) {
        *slash = '+';
    }
    *out = mem_take(&file);
    return 0;
}

int depot_explain(struct err *e) {
    SCOPED(mem) char *data = paths_data();

    if (e->code == -ENOSPC || e->code == -EDQUOT) {
        return err_set(e, e->code, "%.700s. Free some space for %s, as with `hutch prune`", e->msg,
                       data);
    }
    if (e->code == -EPERM || e->code == -EOPNOTSUPP) {
        return err_set(e, e->code,
                       "%.600s. The file system of %s cannot hold an image's layers: set "
                       "HUTCH_HOME or XDG_DATA_HOME to a folder on ext4, XFS or Btrfs",
                       e->msg, data);
    }
    return e->code;
}
