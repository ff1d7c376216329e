#include <limits.h>
#include <sys/stat.h>

#include "core/fd.h"
#include "fs/scan_private.h"

/* A file that is written to all the time, such as a log, is taken as the last of these finds it. */
#define READ_TRIES 3

static void close_from_depth(struct scan_reader *reader, size_t depth) {
    while (reader->depth > depth) {
        close(reader->open[--reader->depth].fd);
    }
}

void scan_reader_drop(struct scan_reader *reader) {
    close_from_depth(reader, 0);
}

/* A borrowed descriptor, or a negative errno. */
static int open_folder(struct scan_reader *reader, uint32_t index) {
    const struct scan *scan = reader->scan;
    if (index == SCAN_TOP) {
        return scan->root_fd;
    }
    size_t depth = scan->entries[index].depth;
    if (depth < reader->depth && reader->open[depth].index == index) {
        return reader->open[depth].fd;
    }
    int parent_fd = open_folder(reader, scan->entries[index].parent);
    if (parent_fd < 0) {
        return parent_fd;
    }
    close_from_depth(reader, depth);
    int fd =
        openat(parent_fd, scan_name(scan, index), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0) {
        return errno == ENOTDIR ? -ENOENT : -errno;
    }
    reader->open[depth].index = index;
    reader->open[depth].fd = fd;
    reader->depth++;
    return fd;
}

/* Wraps around for a time that is centuries away, which is as good for comparing. */
static int64_t nanoseconds(struct timespec time) {
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

static struct scan_stamp stamp_of(const struct stat *st) {
    return (struct scan_stamp){(uint64_t)st->st_size, st->st_ino, nanoseconds(st->st_mtim),
                               nanoseconds(st->st_ctim)};
}

static void take_stat(const struct scan *scan, struct scan_entry *entry, const struct stat *st) {
    entry->stamp = stamp_of(st);
    entry->mode = S_ISLNK(st->st_mode) ? 0 : st->st_mode & 0777;
    if (S_ISDIR(st->st_mode)) {
        /* What has become a folder since it was listed holds we know not what. */
        entry->kind = entry->kind == SCAN_FOLDER ? SCAN_FOLDER : SCAN_UNREADABLE;
    } else if (S_ISREG(st->st_mode)) {
        entry->kind = entry->stamp.size > scan->limits.file_bytes ? SCAN_LARGE : SCAN_FILE;
    } else {
        entry->kind = S_ISLNK(st->st_mode) ? SCAN_LINK : SCAN_SPECIAL;
    }
}

static int stat_entry(struct scan *scan, size_t index, int dir_fd) {
    struct stat st;

    if (fstatat(dir_fd, scan_name(scan, index), &st, AT_SYMLINK_NOFOLLOW) < 0) {
        return -errno;
    }
    take_stat(scan, &scan->entries[index], &st);
    return 0;
}

static int note_failure(struct scan *scan, size_t index, int code, struct err *e) {
    if (err_is_shortage(code)) {
        return err_set(e, code, "%s: %s", scan_name(scan, index), strerror(-code));
    }
    scan->entries[index].kind = scan_kind_of_failure(code);
    return 0;
}

int scan_stat(struct scan_reader *reader, size_t index, struct err *e) {
    int dir_fd = open_folder(reader, reader->scan->entries[index].parent);
    int r = dir_fd < 0 ? dir_fd : stat_entry(reader->scan, index, dir_fd);

    return r < 0 ? note_failure(reader->scan, index, r, e) : 0;
}

/* This and the next fail with -ESTALE if the entry is not as it was when it was last looked at. */
static int read_link(struct scan *scan, size_t index, int dir_fd, struct buf *out) {
    char target[PATH_MAX];
    ssize_t len = readlinkat(dir_fd, scan_name(scan, index), target, sizeof target);

    if (len < 0) {
        return errno == EINVAL ? -ESTALE : -errno;
    }
    return buf_add(out, (struct span){target, (size_t)len}) ? 0 : -EFBIG;
}

static int read_file(struct scan *scan, size_t index, int dir_fd, bool as_it_is, struct buf *out) {
    struct scan_entry *entry = &scan->entries[index];
    SCOPED(fd)
    int fd = openat(dir_fd, scan_name(scan, index),
                    O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat st;

    if (fd < 0 || fstat(fd, &st) < 0) {
        return errno == ELOOP || errno == ENXIO ? -ESTALE : -errno;
    }
    take_stat(scan, entry, &st);
    for (ssize_t got = 1; entry->kind == SCAN_FILE && got > 0 && out->len < entry->stamp.size;) {
        if ((got = fd_read(fd, out, entry->stamp.size - out->len)) < 0) {
            return (int)got;
        }
    }
    if (fstat(fd, &st) < 0) {
        return -errno;
    }
    struct scan_stamp after = stamp_of(&st);
    return as_it_is || scan_stamp_equal(&after, &entry->stamp) ? 0 : -ESTALE;
}

int scan_read(struct scan_reader *reader, size_t index, struct buf *out, struct err *e) {
    struct scan *scan = reader->scan;
    const struct scan_entry *entry = &scan->entries[index];
    int dir_fd = open_folder(reader, entry->parent);
    int r = dir_fd < 0 ? dir_fd : -ESTALE;

    for (int tries = 1; dir_fd >= 0 && r == -ESTALE && tries <= READ_TRIES; tries++) {
        buf_clear(out);
        r = tries > 1 ? stat_entry(scan, index, dir_fd) : 0;
        if (r == 0 && entry->kind == SCAN_FILE) {
            r = read_file(scan, index, dir_fd, tries == READ_TRIES, out);
        } else if (r == 0 && entry->kind == SCAN_LINK) {
            r = read_link(scan, index, dir_fd, out);
        }
    }
    return r < 0 ? note_failure(scan, index, r, e) : 0;
}
