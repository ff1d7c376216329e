#include "image/plot.h"

#include <sys/xattr.h>

#include "base/resolve.h"
#include "core/fd.h"
#include "core/mem.h"
#include "image/limits.h"

#define LINKS_MAX 40
#define OPEN_FOLDER (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

/* A folder stays open to us until the end, whatever its mode is to be. */
struct folder {
    char *path; /* with no link in it */
    size_t order;
    bool is_implied;
    mode_t mode;
    struct timespec mtime;
};

struct plot {
    int root;
    struct budget *budget;

    /* Where the last walk ended. Most entries are in the folder of the one before. */
    int here;
    struct buf here_path;
    struct buf asked_path;
    bool is_here_known;

    struct folder *folders;
    size_t folder_count, name_bytes;
};

int plot_make(int dir_fd, const char *name, struct budget *budget, struct plot **out,
              struct err *e) {
    int root = mkdirat(dir_fd, name, 0700) < 0 ? -1 : openat(dir_fd, name, OPEN_FOLDER);

    if (root < 0) {
        return err_sys(e, "make a folder");
    }
    *out = xcalloc(1, sizeof **out);
    **out = (struct plot){root, budget, -1, BUF_INIT(PATH_MAX - 1), BUF_INIT(PATH_MAX - 1)};
    return 0;
}

void plot_drop(struct plot **plot) {
    if (!*plot) {
        return;
    }
    for (size_t i = 0; i < (*plot)->folder_count; i++) {
        free((*plot)->folders[i].path);
    }
    free((*plot)->folders);
    buf_drop(&(*plot)->here_path);
    buf_drop(&(*plot)->asked_path);
    fd_drop(&(*plot)->here);
    fd_drop(&(*plot)->root);
    free(*plot);
}

static int push_name(struct buf *path, struct span name, struct err *e) {
    return (path->len == 0 || buf_add_char(path, '/')) && buf_add(path, name)
               ? 0
               : err_set(e, -ENAMETOOLONG, "its path is longer than %zu bytes", path->max);
}

static void pop_name(struct buf *path) {
    const char *slash = strrchr(buf_text(path), '/');

    buf_truncate(path, slash ? (size_t)(slash - path->ptr) : 0);
}

int plot_clean(const char *path, struct buf *out, struct err *e) {
    struct span rest = span_of(path), name;

    while (span_split(&rest, '/', &name)) {
        if (span_is(name, "..")) {
            if (out->len == 0) {
                return err_set(e, -EBADMSG, "it leads outside the image");
            }
            pop_name(out);
        } else if (name.len > 0 && !span_is(name, ".") && push_name(out, name, e) < 0) {
            return e->code;
        }
    }
    return 0;
}

int plot_make_opaque(int dir_fd, const char *name, struct err *e) {
    SCOPED(fd) int fd = openat(dir_fd, name, OPEN_FOLDER);

    return fd < 0 || fsetxattr(fd, PLOT_OPAQUE, "y", 1, 0) < 0
               ? err_sys(e, "set the attribute " PLOT_OPAQUE)
               : 0;
}

bool plot_is_opaque(int dir_fd, const char *path) {
    SCOPED(fd) int fd = openat(dir_fd, path, OPEN_FOLDER);

    return fd >= 0 && fgetxattr(fd, PLOT_OPAQUE, NULL, 0) > 0;
}

/* `entry` is NULL for one that is implied. */
static int note_folder(struct plot *plot, const char *name, const struct tar_entry *entry,
                       struct err *e) {
    const char *parent = buf_text(&plot->here_path);

    plot->name_bytes += strlen(parent) + strlen(name) + 2;
    if (plot->name_bytes > IMAGE_FOLDER_NAMES_MAX) {
        return err_set(e, -EFBIG, "the paths of its folders are over the limit of %zu MiB",
                       IMAGE_FOLDER_NAMES_MAX / MIB);
    }
    plot->folders = xgrow(plot->folders, plot->folder_count, sizeof *plot->folders);
    plot->folders[plot->folder_count] = (struct folder){
        .path = xasprintf("%s%s%s", parent, *parent ? "/" : "", name),
        .order = plot->folder_count,
        .is_implied = !entry,
        .mode = entry ? entry->mode : PLOT_IMPLIED_MODE,
        .mtime = entry ? entry->mtime : (struct timespec){.tv_nsec = UTIME_OMIT},
    };
    plot->folder_count++;
    return entry ? 0 : budget_spend(plot->budget, 0, 1, e);
}

/* What it replaces has hidden the lower layers' folder, which must stay hidden. */
static int make_folder(struct plot *plot, const char *name, const struct tar_entry *entry,
                       struct err *e) {
    bool replaces = unlinkat(plot->here, name, 0) == 0;

    if (mkdirat(plot->here, name, 0700) < 0 && errno != EEXIST) {
        return err_sys(e, "make the folder");
    }
    if (replaces && plot_make_opaque(plot->here, name, e) < 0) {
        return e->code;
    }
    return note_folder(plot, name, entry, e);
}

static int move(struct plot *plot, int from, const char *name) {
    int next = openat(from, name, OPEN_FOLDER);

    if (next < 0) {
        return -errno;
    }
    fd_drop(&plot->here);
    plot->here = next;
    return 0;
}

static int go_to_root(struct plot *plot, struct err *e) {
    buf_clear(&plot->here_path);
    return move(plot, plot->root, ".") < 0 ? err_sys(e, "open the layer") : 0;
}

static int go_up(struct plot *plot, struct err *e) {
    if (plot->here_path.len == 0) {
        return 0;
    }
    pop_name(&plot->here_path);
    return move(plot, plot->here, "..") < 0 ? err_sys(e, "open a folder") : 0;
}

static int walk(struct plot *plot, struct span path, unsigned *links, struct err *e);

static int follow(struct plot *plot, const char *name, unsigned *links, struct err *e) {
    SCOPED(mem) char *target = xcalloc(1, PATH_MAX);

    if (++*links > LINKS_MAX) {
        return err_set(e, -ELOOP, "the links on its way form a loop");
    }
    if (readlinkat(plot->here, name, target, PATH_MAX - 1) < 0) {
        return err_sys(e, "read the link %s", name);
    }
    if (*target == '/' && go_to_root(plot, e) < 0) {
        return e->code;
    }
    return walk(plot, span_of(target), links, e);
}

static int go_down(struct plot *plot, const char *name, unsigned *links, struct err *e) {
    struct stat st;

    int r = move(plot, plot->here, name);
    if (r < 0) {
        bool exists = fstatat(plot->here, name, &st, AT_SYMLINK_NOFOLLOW) == 0;
        if (exists && S_ISLNK(st.st_mode)) {
            return follow(plot, name, links, e);
        }
        if ((!exists || S_ISCHR(st.st_mode)) && make_folder(plot, name, NULL, e) < 0) {
            return e->code;
        }
        r = move(plot, plot->here, name);
    }
    return r < 0 ? err_set(e, r, "%s: %s", name, strerror(-r))
                 : push_name(&plot->here_path, span_of(name), e);
}

static int walk(struct plot *plot, struct span path, unsigned *links, struct err *e) {
    struct span part;
    int r = 0;

    while (r == 0 && span_split(&path, '/', &part)) {
        if (span_is(part, "..")) {
            r = go_up(plot, e);
        } else if (part.len > 0 && !span_is(part, ".")) {
            SCOPED(mem) char *name = xmemdup(part.ptr, part.len);
            r = go_down(plot, name, links, e);
        }
    }
    return r;
}

int plot_find(struct plot *plot, const char *path, struct spot *out, struct err *e) {
    const char *slash = strrchr(path, '/');
    struct span parent = {path, slash ? (size_t)(slash - path) : 0};
    unsigned links = 0;

    if (!plot->is_here_known || !span_equal(parent, buf_span(&plot->asked_path))) {
        plot->is_here_known = false;
        if (go_to_root(plot, e) < 0 || walk(plot, parent, &links, e) < 0) {
            return e->code;
        }
        buf_clear(&plot->asked_path);
        plot->is_here_known = links == 0 && buf_add(&plot->asked_path, parent);
    }
    *out = (struct spot){plot->here, slash ? slash + 1 : path};
    return 0;
}

int plot_add_folder(struct plot *plot, const char *path, const struct tar_entry *entry,
                    struct err *e) {
    struct spot spot;

    return plot_find(plot, path, &spot, e) < 0 ? e->code
                                               : make_folder(plot, basename(path), entry, e);
}

static int by_path_and_order(const void *left, const void *right) {
    const struct folder *a = left, *b = right;
    int order = strcmp(a->path, b->path);

    return order ? order : a->order < b->order ? -1 : 1;
}

static bool is_superseded(const struct plot *plot, size_t index) {
    return index + 1 < plot->folder_count &&
           strcmp(plot->folders[index].path, plot->folders[index + 1].path) == 0;
}

static int settle(struct plot *plot, const struct folder *folder, struct err *e) {
    const struct timespec times[] = {folder->mtime, folder->mtime};
    SCOPED(fd)
    int fd = resolve_open(plot->root, folder->path, O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS);

    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)) {
        return 0; /* a later entry has taken its place */
    }
    if (fd < 0 || futimens(fd, times) < 0 ||
        fchmod(fd, folder->mode & (S_ISVTX | ACCESSPERMS)) < 0) {
        return err_sys(e, "set the mode of %.200s", folder->path);
    }
    return 0;
}

int plot_finish(struct plot *plot, struct buf *implied, struct err *e) {
    if (plot->folder_count > 0) {
        qsort(plot->folders, plot->folder_count, sizeof *plot->folders, by_path_and_order);
    }
    for (size_t i = 0; i < plot->folder_count; i++) {
        const char *path = plot->folders[i].path;
        if (plot->folders[i].is_implied && !is_superseded(plot, i)) {
            buf_add(implied, (struct span){path, strlen(path) + 1});
        }
    }
    /* Backwards, so that a folder is closed only after all that is in it. */
    for (size_t i = plot->folder_count; i-- > 0;) {
        if (!is_superseded(plot, i) && settle(plot, &plot->folders[i], e) < 0) {
            return e->code;
        }
    }
    return fchmod(plot->root, PLOT_IMPLIED_MODE) < 0 ? err_sys(e, "set the layer's mode") : 0;
}
