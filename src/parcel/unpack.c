#include "parcel/unpack.h"

#include <libgen.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>

#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "fs/walk.h"

#define NS_PER_S 1000000000
#define DEPTH_MAX (WALK_DEPTH_MAX + 2)
#define STAGED_SIZE 48

/* An open folder. It gets its mode and time when it is left, since either would be in the way. */
struct level {
    int fd;
    char *name;
    mode_t mode, wanted_mode;
    int64_t modified_ns;
};

struct unpacker {
    unsigned flags;
    char *top;                      /* its name in the first level, which may be "." */
    char *shown;                    /* its path, for messages */
    struct level levels[DEPTH_MAX]; /* the top's parent, then the way to the latest item */
    size_t depth;

    /* The latest item, in the last level. */
    struct buf path;
    const char *name;
    char staged[STAGED_SIZE]; /* its name for now, if its own is taken; or "" */
    int fd;                   /* while it is an unfinished file */
    mode_t mode;
    int64_t modified_ns;
};

static void times_of(int64_t modified_ns, struct timespec times[2]) {
    int64_t rest = modified_ns % NS_PER_S;

    times[0] = times[1] = (struct timespec){.tv_nsec = UTIME_OMIT};
    if (modified_ns != PARCEL_NOW) {
        times[1].tv_sec = modified_ns / NS_PER_S - (rest < 0);
        times[1].tv_nsec = rest < 0 ? rest + NS_PER_S : rest;
    }
}

static int failure(const struct unpacker *u, struct err *e) {
    return err_sys(e, "%s%s", u->shown, buf_text(&u->path) + strlen(u->top));
}

static int here(const struct unpacker *u) {
    return u->levels[u->depth - 1].fd;
}

/* The descriptor is O_PATH, which a folder of any mode gives, and which fchmod() refuses. */
static void set_mode(struct level *level, mode_t mode) {
    char path[32];

    snprintf(path, sizeof path, "/proc/self/fd/%d", level->fd);
    if (mode != level->mode && chmod(path, mode) == 0) {
        level->mode = mode;
    }
}

/* Someone else's folder keeps what it has. */
static void leave(struct unpacker *u) {
    struct level *level = &u->levels[--u->depth];
    struct timespec times[2];

    if (level->modified_ns != PARCEL_NOW) {
        times_of(level->modified_ns, times);
        utimensat(level->fd, ".", times, 0);
    }
    set_mode(level, level->wanted_mode);
    fd_drop(&level->fd);
    free(level->name);
}

/* Makes a missing folder with `new_mode`, unless that is 0. */
static int enter(struct unpacker *u, struct span name, mode_t new_mode) {
    SCOPED(mem) char *text = xmemdup(name.ptr, name.len);
    struct stat st;

    if (u->depth == DEPTH_MAX) {
        return -(errno = ENAMETOOLONG);
    }
    if (new_mode && mkdirat(here(u), text, new_mode) < 0 && errno != EEXIST) {
        return -errno;
    }
    SCOPED(fd) int fd = openat(here(u), text, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &st) < 0) {
        return -errno;
    }
    mode_t mode = st.st_mode & 07777;
    struct level *level = &u->levels[u->depth++];
    *level = (struct level){fd_take(&fd), mem_take(&text), mode, mode, PARCEL_NOW};
    set_mode(level, mode | S_IRWXU);
    return 0;
}

/* Makes the item's folder the last level. On failure errno is set too. */
static int go_to(struct unpacker *u, const char *path, bool makes) {
    size_t depth = 1;

    buf_clear(&u->path);
    buf_add_text(&u->path, u->top);
    buf_add_text(&u->path, *path ? "/" : "");
    buf_add_text(&u->path, path);
    u->name = buf_text(&u->path);
    for (const char *slash; (slash = strchr(u->name, '/')); u->name = slash + 1, depth++) {
        struct span name = {u->name, (size_t)(slash - u->name)};
        while (depth < u->depth && !span_is(name, u->levels[depth].name)) {
            leave(u);
        }
        if (depth == u->depth && enter(u, name, makes ? 0755 : 0) < 0) {
            return -errno;
        }
    }
    while (depth < u->depth) {
        leave(u);
    }
    return 0;
}

static int make_folder(struct unpacker *u, const struct parcel_item *item, struct err *e) {
    if (enter(u, span_of(u->name), (item->mode & 0777) | S_IRWXU) < 0) {
        return failure(u, e);
    }
    if (strcmp(u->name, ".") != 0) {
        u->levels[u->depth - 1].wanted_mode = item->mode & 0777;
        u->levels[u->depth - 1].modified_ns = item->modified_ns;
    }
    return 0;
}

static const char *present_name(const struct unpacker *u) {
    return *u->staged ? u->staged : u->name;
}

static int create_at(struct unpacker *u, const char *target) {
    if (target) {
        return symlinkat(target, here(u), present_name(u));
    }
    u->fd = openat(here(u), present_name(u), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return u->fd;
}

/* A link if there is a target, and otherwise a file. */
static int create(struct unpacker *u, const char *target, struct err *e) {
    struct timespec now;

    *u->staged = '\0';
    if (create_at(u, target) >= 0) {
        return 0;
    }
    if (errno != EEXIST) {
        return failure(u, e);
    }
    clock_gettime(CLOCK_REALTIME, &now);
    snprintf(u->staged, sizeof u->staged, ".hutch-%d-%ld", getpid(), now.tv_nsec);
    return create_at(u, target) < 0 ? failure(u, e) : 0;
}

static int settle(struct unpacker *u, struct err *e) {
    if (*u->staged && renameat(here(u), u->staged, here(u), u->name) < 0) {
        failure(u, e);
        unlinkat(here(u), u->staged, 0);
        return e->code;
    }
    return 0;
}

static int make_link(struct unpacker *u, const struct parcel_item *item, struct err *e) {
    SCOPED(mem) char *target = xmemdup(item->bytes.ptr, item->bytes.len);
    struct timespec times[2];

    if (create(u, target, e) < 0) {
        return e->code;
    }
    times_of(item->modified_ns, times);
    utimensat(here(u), present_name(u), times, AT_SYMLINK_NOFOLLOW);
    return settle(u, e);
}

/* Some file systems keep no modes or times, which is no reason to refuse the content. */
static int add_piece(struct unpacker *u, const struct parcel_item *item, struct err *e) {
    struct timespec times[2];

    if (fd_write_all(u->fd, item->bytes) < 0) {
        return failure(u, e);
    }
    if (item->goes_on) {
        return 0;
    }
    times_of(u->modified_ns, times);
    fchmod(u->fd, u->mode);
    futimens(u->fd, times);
    return close(fd_take(&u->fd)) < 0 ? failure(u, e) : settle(u, e);
}

static int make_file(struct unpacker *u, const struct parcel_item *item, struct err *e) {
    u->mode = item->mode & 0777;
    u->modified_ns = item->modified_ns;
    return create(u, NULL, e) < 0 ? e->code : add_piece(u, item, e);
}

static int take_away(struct unpacker *u, const char *path, struct err *e) {
    if (!(u->flags & UNPACK_REMOVES)) {
        return err_set(e, -EPROTO, "the stream of files asks for a removal");
    }
    bool is_gone = go_to(u, path, false) == 0 &&
                   (unlinkat(here(u), u->name, 0) == 0 ||
                    (errno == EISDIR && unlinkat(here(u), u->name, AT_REMOVEDIR) == 0));
    return is_gone || errno == ENOENT || errno == ENOTDIR || errno == ENOTEMPTY || errno == EBUSY
               ? 0
               : failure(u, e);
}

static int take(void *context, const struct parcel_item *item, struct err *e) {
    struct unpacker *u = context;

    switch (item->kind) {
    case PARCEL_OMITTED:
        return 0;
    case PARCEL_PIECE:
        return add_piece(u, item, e);
    case PARCEL_GONE:
        return take_away(u, item->path, e);
    default:
        if (go_to(u, item->path, u->flags & UNPACK_MAKES_PARENTS) < 0) {
            return failure(u, e);
        }
        return item->kind == PARCEL_FOLDER ? make_folder(u, item, e)
               : item->kind == PARCEL_LINK ? make_link(u, item, e)
                                           : make_file(u, item, e);
    }
}

struct parcel_sink unpacker_sink(struct unpacker *unpacker) {
    return (struct parcel_sink){take, unpacker};
}

static int open_folder(const char *path) {
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int unpacker_new(const char *path, const char *name, unsigned flags, struct unpacker **out,
                 struct err *e) {
    SCOPED(mem) char *parent = xstrdup(path);
    SCOPED(mem) char *last = xstrdup(path);
    struct stat st;

    if ((flags & UNPACK_MAKES_PARENTS) && file_make_parents(path, 0777, e) < 0) {
        return e->code;
    }
    SCOPED(fd) int fd = open_folder(path);
    bool is_folder = fd >= 0;
    if (!is_folder && (span_ends(span_of(path), "/") || (fd = open_folder(dirname(parent))) < 0)) {
        return err_sys(e, "%s", path);
    }
    if (!is_folder && stat(path, &st) == 0 && !S_ISREG(st.st_mode)) {
        return err_set(e, -EINVAL, "%s: Not a regular file", path);
    }
    struct unpacker *u = *out = xcalloc(1, sizeof *u);
    u->flags = flags;
    u->top = xstrdup(!is_folder ? basename(last) : *name ? name : ".");
    u->shown = is_folder && *name ? xasprintf("%s/%s", path, name) : xstrdup(path);
    u->levels[u->depth++] = (struct level){fd_take(&fd), .modified_ns = PARCEL_NOW};
    u->path = BUF_INIT(SIZE_MAX); /* an item's path has a limit */
    u->fd = -1;
    return 0;
}

void unpacker_drop(struct unpacker **unpacker) {
    struct unpacker *u = mem_take(unpacker);

    if (!u) {
        return;
    }
    if (u->fd >= 0) {
        fd_drop(&u->fd);
        unlinkat(here(u), present_name(u), 0);
    }
    while (u->depth > 0) {
        leave(u);
    }
    buf_drop(&u->path);
    free(u->top);
    free(u->shown);
    free(u);
}

uint64_t unpacker_free_bytes(const struct unpacker *unpacker) {
    struct statvfs room;

    return fstatvfs(unpacker->levels[0].fd, &room) < 0 || room.f_blocks == 0
               ? UINT64_MAX
               : (uint64_t)room.f_bavail * room.f_frsize;
}
