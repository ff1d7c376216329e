#include "core/removal.h"

#include <inttypes.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "core/fd.h"
#include "core/file.h"

/* Each level holds a descriptor. What lies deeper is moved to the top, for another round. */
#define DEPTH_MAX 32

struct removal {
    int top;
    bool has_moved;
    uint64_t freed_bytes;
};

static int remove_entry(struct removal *removal, int parent, const char *name, unsigned depth);

static int move_to_top(struct removal *removal, int parent, const char *name) {
    uint64_t number = 0;
    char unused[24];

    if (getrandom(&number, sizeof number, 0) < 0) {
        return -errno;
    }
    snprintf(unused, sizeof unused, "%" PRIx64, number);
    removal->has_moved = true;
    return renameat(parent, name, removal->top, unused) < 0 ? -errno : 0;
}

static int empty_folder(struct removal *removal, int parent, const char *name, unsigned depth) {
    SCOPED(fd) int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    SCOPED(dir) DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    int r = 0;

    if (!dir) {
        return -errno;
    }
    fd_take(&fd);
    if (depth == 0) {
        *removal = (struct removal){dirfd(dir), false, removal->freed_bytes};
    }
    for (const struct dirent *entry; r == 0 && (entry = dir_next(dir));) {
        r = remove_entry(removal, dirfd(dir), entry->d_name, depth + 1);
    }
    return r;
}

static int remove_folder(struct removal *removal, int parent, const char *name, unsigned depth) {
    int r;

    do {
        r = empty_folder(removal, parent, name, depth);
    } while (r == 0 && depth == 0 && removal->has_moved);
    return r == 0 && unlinkat(parent, name, AT_REMOVEDIR) < 0 ? -errno : r;
}

static int remove_entry(struct removal *removal, int parent, const char *name, unsigned depth) {
    struct stat st;
    int r;

    if (fstatat(parent, name, &st, AT_SYMLINK_NOFOLLOW) < 0) {
        return errno == ENOENT ? 0 : -errno;
    }
    if (S_ISDIR(st.st_mode)) {
        if ((st.st_mode & S_IRWXU) != S_IRWXU && fchmodat(parent, name, S_IRWXU, 0) < 0) {
            return -errno;
        }
        if (depth > DEPTH_MAX) {
            return move_to_top(removal, parent, name);
        }
        r = remove_folder(removal, parent, name, depth);
    } else {
        r = unlinkat(parent, name, 0) < 0 ? -errno : 0;
    }
    if (r == 0 && (S_ISDIR(st.st_mode) || st.st_nlink == 1)) {
        removal->freed_bytes += (uint64_t)st.st_blocks * 512;
    }
    return r == -ENOENT ? 0 : r;
}

int remove_tree(int dir_fd, const char *name, uint64_t *freed_bytes, struct err *e) {
    struct removal removal = {.top = -1};

    int r = remove_entry(&removal, dir_fd, name, 0);
    if (freed_bytes) {
        *freed_bytes += removal.freed_bytes;
    }
    return r < 0 ? err_set(e, r, "remove %s: %s", name, strerror(-r)) : 0;
}
