#include "core/file.h"

#include <sys/stat.h>

#include "core/fd.h"
#include "core/mem.h"

int file_open_regular(int dir_fd, const char *path, int flags, struct err *e) {
    SCOPED(fd) int fd = openat(dir_fd, path, flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666);
    struct stat st;

    if (fd < 0 || fstat(fd, &st) < 0) {
        return err_sys(e, "%s", path);
    }
    if (S_ISDIR(st.st_mode)) {
        return err_set(e, -EISDIR, "%s: %s", path, strerror(EISDIR));
    }
    if (!S_ISREG(st.st_mode)) {
        return err_set(e, -EINVAL, "%s: Not a regular file", path);
    }
    return fd_take(&fd);
}

int file_read(int dir_fd, const char *path, struct buf *into, struct err *e) {
    SCOPED(fd) int fd = file_open_regular(dir_fd, path, O_RDONLY, e);
    if (fd < 0) {
        return fd;
    }
    int r = fd_read_all(fd, into);
    if (r == -EFBIG) {
        return err_set(e, r, "%s: larger than the limit of %zu %s", path, LIMIT_ARG(into->max));
    }
    return r < 0 ? err_set(e, r, "%s: %s", path, strerror(-r)) : 0;
}

int file_write(int dir_fd, const char *path, int flags, struct span bytes, struct err *e) {
    SCOPED(fd) int fd = file_open_regular(dir_fd, path, O_WRONLY | flags, e);
    if (fd < 0) {
        return fd;
    }
    int r = fd_write_all(fd, bytes);
    return r < 0 ? err_set(e, r, "%s: %s", path, strerror(-r)) : 0;
}

int file_replace(const char *path, struct span bytes, struct err *e) {
    SCOPED(mem) char *draft = xasprintf("%s.new", path);
    SCOPED(fd) int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    const char *slash = strrchr(path, '/');

    int r = fd < 0 ? -errno : fd_write_all(fd, bytes);
    if (r == 0 && (fsync(fd) < 0 || rename(draft, path) < 0)) {
        r = -errno;
    }
    if (r < 0) {
        unlink(draft);
        return err_set(e, r, "write %s: %s", path, strerror(-r));
    }
    SCOPED(mem) char *parent = slash ? xmemdup(path, (size_t)(slash + 1 - path)) : xstrdup(".");
    SCOPED(fd) int folder = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder); /* not every file system can */
    }
    return 0;
}

int file_make_parents(const char *path, mode_t mode, struct err *e) {
    SCOPED(mem) char *copy = xstrdup(path);

    for (char *slash = copy; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (access(copy, F_OK) < 0 && mkdir(copy, mode) < 0 && errno != EEXIST) {
            return err_sys(e, "make the folder %s", copy);
        }
        *slash = '/';
    }
    return 0;
}

const char *path_within(const char *path, const char *folder) {
    size_t len = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    bool within = strncmp(path, folder, len) == 0 && (path[len] == '\0' || path[len] == '/');
    return within ? path + len : NULL;
}

struct dirent *dir_next(DIR *dir) {
    struct dirent *entry;
    do {
        entry = readdir(dir);
    } while (entry && (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0));
    return entry;
}
