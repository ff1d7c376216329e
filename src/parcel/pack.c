#include "parcel/pack.h"

#include <limits.h>

#include "core/fd.h"
#include "core/mem.h"
#include "fs/walk.h"

#define NS_PER_S 1000000000

struct tour {
    const struct packer *packer;
    /* Returns what a walk's visitor does, or a failure. */
    int (*visit)(struct tour *tour, const struct walk_entry *entry);
    const char *as;
    struct buf path, piece;
    struct bulk bulk, most;
    bool failed;
    struct err *e;
};

static void tour_drop(struct tour *tour) {
    buf_drop(&tour->path);
    buf_drop(&tour->piece);
}

int64_t pack_modified_ns(const struct stat *st) {
    int64_t most = INT64_MAX / NS_PER_S - 1;

    return MAX(-most, MIN(st->st_mtim.tv_sec, most)) * NS_PER_S + st->st_mtim.tv_nsec;
}

static int give(struct tour *tour, struct parcel_item item) {
    return tour->packer->sink.take(tour->packer->sink.context, &item, tour->e);
}

static struct parcel_item item_of(enum parcel_kind kind, const char *path, const struct stat *st) {
    return (struct parcel_item){kind, path, st->st_mode & 0777, pack_modified_ns(st)};
}

/* What has vanished since it was listed is not missed. */
static int omit(struct tour *tour, const char *path, int why) {
    struct parcel_item item = {PARCEL_OMITTED, path, .why = (uint32_t)why};

    return why != ENOENT && give(tour, item) < 0 ? tour->e->code : WALK_SKIP;
}

/* A file that grows meanwhile is cut where it ended when it was opened. One that claims to be
 * empty, as those in /proc do, is read to its end. */
static int pack_content(struct tour *tour, int fd, const char *path, const struct stat *st) {
    struct parcel_item item = item_of(PARCEL_FILE, path, st);
    uint64_t left = st->st_size > 0 ? (uint64_t)st->st_size : UINT64_MAX;

    do {
        buf_clear(&tour->piece);
        ssize_t got = fd_read(fd, &tour->piece, MIN(left, PARCEL_PIECE_MAX));
        if (got < 0) {
            return err_set(tour->e, (int)got, "read %s: %s", path, strerror((int)-got));
        }
        left -= (uint64_t)got;
        item.bytes = buf_span(&tour->piece);
        item.goes_on = got > 0 && left > 0;
        if (give(tour, item) < 0) {
            return tour->e->code;
        }
        item = (struct parcel_item){PARCEL_PIECE, ""};
    } while (tour->piece.len > 0 && left > 0);
    return 0;
}

static int pack_file(struct tour *tour, const struct walk_entry *entry) {
    SCOPED(fd)
    int fd = openat(entry->dir_fd, entry->name,
                    O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat st;

    if (fd < 0 || fstat(fd, &st) < 0) {
        return omit(tour, entry->path, errno);
    }
    return S_ISREG(st.st_mode) ? pack_content(tour, fd, entry->path, &st)
                               : omit(tour, entry->path, ENODEV);
}

static int pack_link(struct tour *tour, const struct walk_entry *entry, const struct stat *st) {
    struct parcel_item item = item_of(PARCEL_LINK, entry->path, st);
    char target[PATH_MAX];

    ssize_t len = readlinkat(entry->dir_fd, entry->name, target, sizeof target - 1);
    if (len <= 0) {
        return omit(tour, entry->path, errno);
    }
    item.bytes = (struct span){target, (size_t)len};
    return give(tour, item);
}

static size_t depth_of(const char *path) {
    size_t depth = 1;

    while ((path = strchr(path + 1, '/'))) {
        depth++;
    }
    return depth;
}

/* A walk would take either of these for an empty folder. */
static int pack_folder(struct tour *tour, const struct walk_entry *entry, const struct stat *st) {
    SCOPED(fd)
    int fd = openat(entry->dir_fd, entry->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    if (fd < 0) {
        return omit(tour, entry->path, errno);
    }
    if (*entry->path && depth_of(entry->path) >= WALK_DEPTH_MAX) {
        return omit(tour, entry->path, ENAMETOOLONG);
    }
    return give(tour, item_of(PARCEL_FOLDER, entry->path, st));
}

static int pack_entry(struct tour *tour, const struct walk_entry *entry) {
    struct stat st;

    if (entry->type == DT_REG) {
        return pack_file(tour, entry);
    }
    if (fstatat(entry->dir_fd, entry->name, &st, AT_SYMLINK_NOFOLLOW) < 0) {
        return omit(tour, entry->path, errno);
    }
    return entry->type == DT_DIR   ? pack_folder(tour, entry, &st)
           : entry->type == DT_LNK ? pack_link(tour, entry, &st)
                                   : omit(tour, entry->path, ENODEV);
}

static int measure_entry(struct tour *tour, const struct walk_entry *entry) {
    struct stat st;

    tour->bulk.count++;
    if (entry->type == DT_REG &&
        fstatat(entry->dir_fd, entry->name, &st, AT_SYMLINK_NOFOLLOW) == 0) {
        tour->bulk.bytes += (uint64_t)st.st_size;
    }
    return tour->bulk.count > tour->most.count || tour->bulk.bytes > tour->most.bytes ? WALK_STOP
                                                                                      : 0;
}

static int visit(const struct walk_entry *found, void *context) {
    struct tour *tour = context;
    const struct packer *packer = tour->packer;
    struct walk_entry entry = *found;

    buf_clear(&tour->path);
    buf_printf(&tour->path, "%s%s%s", tour->as, *tour->as && *found->path ? "/" : "", found->path);
    entry.path = buf_text(&tour->path);
    if (packer->wants && !packer->wants(packer->context, entry.path)) {
        return WALK_SKIP;
    }
    int r = tour->visit(tour, &entry);
    tour->failed |= r < 0;
    return r < 0 ? WALK_STOP : r;
}

static int make_tour(struct tour *tour, int dir_fd, const char *name) {
    SCOPED(fd) int fd = openat(dir_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat st;

    tour->path = BUF_INIT(SIZE_MAX); /* the depth limits it */
    tour->piece = BUF_INIT(PARCEL_PIECE_MAX);
    if (fd < 0 || fstat(fd, &st) < 0) {
        return err_sys(tour->e, "%s", name);
    }
    struct walk_entry top = {dir_fd, name, "", (unsigned char)IFTODT(st.st_mode)};
    SCOPED(mem) char *root = xasprintf("/proc/self/fd/%d", fd);
    if (visit(&top, tour) == 0 && top.type == DT_DIR && walk(root, 0, visit, tour, tour->e) < 0) {
        return err_wrap(tour->e, "%s", name);
    }
    return tour->failed ? tour->e->code : 0;
}

int pack(const struct packer *packer, int dir_fd, const char *name, const char *as, struct err *e) {
    SCOPED(tour) struct tour tour = {packer, pack_entry, as, .e = e};

    return make_tour(&tour, dir_fd, name);
}

struct bulk pack_measure(const struct packer *packer, int dir_fd, const char *name, const char *as,
                         struct bulk most) {
    struct err ignored;
    SCOPED(tour) struct tour tour = {packer, measure_entry, as, .most = most, .e = &ignored};

    make_tour(&tour, dir_fd, name);
    return tour.bulk;
}
