#include "image/unpack.h"

#include "core/fd.h"
#include "core/removal.h"

#define WHITEOUT ".wh."
#define RESERVED ".wh..wh." /* also aufs's own files, which old layers have */
#define OPAQUE_MARK ".wh..wh..opq"

#define HOLE_MIN (16 * KIB)

static bool is_zeros(struct span bytes) {
    return bytes.len >= HOLE_MIN && !*bytes.ptr && !memcmp(bytes.ptr, bytes.ptr + 1, bytes.len - 1);
}

static int write_content(struct tar *tar, int fd, uint64_t size, struct err *e) {
    uint64_t offset, end = 0;
    struct span piece;
    int r;

    while ((r = tar_read(tar, &piece, &offset, e)) > 0) {
        if (is_zeros(piece)) {
            continue;
        }
        r = offset != end && lseek(fd, (off_t)offset, SEEK_SET) < 0 ? -errno
                                                                    : fd_write_all(fd, piece);
        if (r < 0) {
            return err_set(e, r, "%s", strerror(-r));
        }
        end = offset + piece.len;
    }
    return r == 0 && end < size && ftruncate(fd, (off_t)size) < 0 ? err_sys(e, "set its size") : r;
}

/* Returns a file's descriptor, and otherwise 0; or -1 with errno. It replaces nothing. */
static int create(struct spot spot, const struct tar_entry *entry) {
    if (S_ISREG(entry->mode)) {
        return openat(spot.folder, spot.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    }
    return S_ISLNK(entry->mode) ? symlinkat(entry->target, spot.folder, spot.name)
                                : mkfifoat(spot.folder, spot.name, 0600);
}

static int add_leaf(struct tar *tar, struct spot spot, const struct tar_entry *entry,
                    struct err *e) {
    const struct timespec times[] = {entry->mtime, entry->mtime};

    int made = create(spot, entry);
    if (made < 0 && errno == EEXIST) {
        if (remove_tree(spot.folder, spot.name, NULL, e) < 0) {
            return e->code;
        }
        made = create(spot, entry);
    }
    if (made < 0) {
        return err_sys(e, "create it");
    }
    SCOPED(fd) int fd = S_ISREG(entry->mode) ? made : -1;
    if (fd >= 0 && write_content(tar, fd, entry->size, e) < 0) {
        return e->code;
    }
    if ((!S_ISLNK(entry->mode) &&
         fchmodat(spot.folder, spot.name, entry->mode & ACCESSPERMS, 0) < 0) ||
        utimensat(spot.folder, spot.name, times, AT_SYMLINK_NOFOLLOW) < 0) {
        return err_sys(e, "set its mode and time");
    }
    return 0;
}

static int add_hard_link(struct plot *plot, const char *path, const char *target, struct err *e) {
    SCOPED(buf) struct buf clean = BUF_INIT(PATH_MAX - 1);
    struct spot from, to;
    struct stat st;

    if (plot_clean(target, &clean, e) < 0 || plot_find(plot, buf_text(&clean), &from, e) < 0) {
        return err_wrap(e, "a hard link to %.200s", target);
    }
    if (fstatat(from.folder, from.name, &st, AT_SYMLINK_NOFOLLOW) < 0 || S_ISDIR(st.st_mode) ||
        S_ISCHR(st.st_mode)) {
        return err_set(e, -EBADMSG, "a hard link to %.200s, which is no file of the same layer",
                       target);
    }
    if (strcmp(buf_text(&clean), path) == 0) {
        return 0; /* as tar writes a file that it was given twice */
    }
    SCOPED(fd) int from_folder = fcntl(from.folder, F_DUPFD_CLOEXEC, 0);
    if (plot_find(plot, path, &to, e) < 0 || remove_tree(to.folder, to.name, NULL, e) < 0) {
        return e->code;
    }
    return linkat(from_folder, from.name, to.folder, to.name, 0) < 0 ? err_sys(e, "link it") : 0;
}

static int add_whiteout(struct spot spot, struct err *e) {
    const char *hidden = spot.name + strlen(WHITEOUT);
    struct stat st;

    if (strcmp(spot.name, OPAQUE_MARK) == 0) {
        return plot_make_opaque(spot.folder, ".", e);
    }
    if (!*hidden || strcmp(hidden, ".") == 0 || strcmp(hidden, "..") == 0) {
        return err_set(e, -EBADMSG, "a whiteout that names no file");
    }
    if (fstatat(spot.folder, hidden, &st, AT_SYMLINK_NOFOLLOW) == 0) {
        return S_ISDIR(st.st_mode) ? plot_make_opaque(spot.folder, hidden, e) : 0;
    }
    return mknodat(spot.folder, hidden, S_IFCHR, 0) < 0 ? err_sys(e, "make a whiteout") : 0;
}

static bool is_reserved(const char *path, const char *name) {
    return (span_starts(span_of(path), RESERVED) || span_starts(span_of(name), RESERVED)) &&
           strcmp(name, OPAQUE_MARK) != 0;
}

static int add_entry(struct tar *tar, struct plot *plot, const struct tar_entry *entry,
                     struct err *e) {
    SCOPED(buf) struct buf clean = BUF_INIT(PATH_MAX - 1);
    struct spot spot;

    if (plot_clean(entry->path, &clean, e) < 0) {
        return e->code;
    }
    const char *path = buf_text(&clean), *name = basename(path);
    if (!*path || is_reserved(path, name)) {
        return 0;
    }
    if (span_starts(span_of(name), WHITEOUT)) {
        return plot_find(plot, path, &spot, e) < 0 ? e->code : add_whiteout(spot, e);
    }
    if (entry->is_hard_link) {
        return add_hard_link(plot, path, entry->target, e);
    }
    if (S_ISDIR(entry->mode)) {
        return plot_add_folder(plot, path, entry, e);
    }
    if (plot_find(plot, path, &spot, e) < 0) {
        return e->code;
    }
    bool is_kept = S_ISREG(entry->mode) || S_ISLNK(entry->mode) || S_ISFIFO(entry->mode);
    return is_kept ? add_leaf(tar, spot, entry, e) : 0;
}

int unpack(struct tar *tar, struct plot *plot, struct err *e) {
    struct tar_entry entry;
    int r;

    while ((r = tar_next(tar, &entry, e)) > 0) {
        if (add_entry(tar, plot, &entry, e) < 0) {
            return cancel_is_cause(e->code) ? e->code : err_wrap(e, "%.200s", entry.path);
        }
    }
    return r;
}
