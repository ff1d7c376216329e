/*
 * What a path stands for, and making and removing names: stat, realpath -m, mkdir -p and rm.
 */
#include <limits.h>
#include <sys/stat.h>

#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "guest/operations.h"

#define LINKS_MAX 40 /* as in the kernel */

/* Each level holds a descriptor. */
#define REMOVAL_DEPTH_MAX 900

enum entry_kind entry_kind_of(mode_t mode) {
    return S_ISREG(mode)   ? ENTRY_FILE
           : S_ISDIR(mode) ? ENTRY_FOLDER
           : S_ISLNK(mode) ? ENTRY_LINK
                           : ENTRY_OTHER;
}

bool entry_describe(struct entry *entry, int dir_fd, const char *name, bool follows) {
    struct stat st;

    if (fstatat(dir_fd, name, &st, follows ? 0 : AT_SYMLINK_NOFOLLOW) < 0) {
        return false;
    }
    entry->kind = entry->final_kind = entry_kind_of(st.st_mode);
    entry->number = (uint64_t)st.st_size;
    entry->mode = st.st_mode & 07777;
    entry->modified_s = (uint64_t)st.st_mtim.tv_sec;
    entry->modified_ns = (uint32_t)st.st_mtim.tv_nsec;
    if (entry->kind == ENTRY_LINK && fstatat(dir_fd, name, &st, 0) == 0) {
        entry->final_kind = entry_kind_of(st.st_mode);
    }
    return true;
}

static void leave_last_name(struct buf *path) {
    const char *slash = strrchr(buf_text(path), '/');

    buf_truncate(path, slash ? (size_t)(slash - path->ptr) : 0);
}

/* Whatever cannot be read as a link stays as it is written. `real` is empty for the root. */
static int resolve(const char *path, bool follows_last, struct buf *real, struct err *e) {
    SCOPED(mem) char *pending = xstrdup(path);
    struct span rest = span_of(pending), name;
    char target[PATH_MAX];

    for (int links = 0; span_split(&rest, '/', &name);) {
        if (span_is(name, "..")) {
            leave_last_name(real);
        }
        if (name.len == 0 || span_is(name, ".") || span_is(name, "..")) {
            continue;
        }
        if (!buf_printf(real, "/%.*s", SPAN_ARG(name))) {
            return err_set(e, -ENAMETOOLONG, "%.200s: %s", path, strerror(ENAMETOOLONG));
        }
        ssize_t len = rest.len > 0 || follows_last ? readlink(real->ptr, target, sizeof target) : 0;
        if (len <= 0) {
            continue;
        }
        if (++links > LINKS_MAX) {
            return err_set(e, -ELOOP, "%s: %s", path, strerror(ELOOP));
        }
        *target == '/' ? buf_clear(real) : leave_last_name(real);
        char *next = xasprintf("%.*s/%.*s", (int)len, target, SPAN_ARG(rest));
        free(pending);
        pending = next;
        rest = span_of(pending);
    }
    if (real->len == 0) {
        buf_add_char(real, '/');
    }
    return 0;
}

int serve_stat(struct call *call, struct codec *request, struct err *e) {
    SCOPED(buf) struct buf real = BUF_INIT(PATH_MAX);
    struct stat_request asked;
    struct entry entry = {0};

    if (!stat_request_code(request, &asked)) {
        return malformed_request(e);
    }
    if (!entry_describe(&entry, AT_FDCWD, asked.path, asked.follows)) {
        return err_sys(e, "%s", asked.path);
    }
    if (resolve(asked.path, entry.kind != ENTRY_LINK, &real, e) < 0) {
        return e->code;
    }
    entry.path = buf_text(&real);
    entry_code(ENCODE_TO(&call->reply), &entry);
    return 0;
}

int serve_resolve(struct call *call, struct codec *request, struct err *e) {
    SCOPED(buf) struct buf real = BUF_INIT(PATH_MAX);
    struct file_request file;

    if (!file_request_code(request, &file)) {
        return malformed_request(e);
    }
    if (resolve(file.path, true, &real, e) < 0) {
        return e->code;
    }
    file_request_code(ENCODE_TO(&call->reply), &(struct file_request){buf_text(&real)});
    return 0;
}

int serve_mkdir(struct call *call, struct codec *request, struct err *e) {
    struct file_request folder;
    struct entry found;

    (void)call;
    if (!file_request_code(request, &folder)) {
        return malformed_request(e);
    }
    if (file_make_parents(folder.path, 0777, e) < 0) {
        return e->code;
    }
    if (mkdir(folder.path, 0777) == 0) {
        return 0;
    }
    int r = err_sys(e, "%s", folder.path);
    return entry_describe(&found, AT_FDCWD, folder.path, true) && found.kind == ENTRY_FOLDER ? 0
                                                                                             : r;
}

/* As `rm -r`, it changes no mode to get its way, and goes on after a failure. Returns the first. */
static int remove_all(int parent, const char *name, int depth) {
    if (unlinkat(parent, name, 0) == 0) {
        return 0;
    }
    int refusal = -errno, r = 0;
    SCOPED(fd) int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 && (errno == ENOTDIR || errno == ELOOP)) {
        return refusal;
    }
    if (depth == REMOVAL_DEPTH_MAX) {
        return -ENAMETOOLONG;
    }
    SCOPED(dir) DIR *dir = fd < 0 ? NULL : fdopendir(fd_take(&fd));
    r = dir ? 0 : -errno;
    for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
        int own = remove_all(dirfd(dir), entry->d_name, depth + 1);
        r = r < 0 || own == -ENOENT ? r : own;
    }
    return unlinkat(parent, name, AT_REMOVEDIR) == 0 ? 0 : r < 0 ? r : -errno;
}

int serve_remove(struct call *call, struct codec *request, struct err *e) {
    struct remove_request asked;

    (void)call;
    if (!remove_request_code(request, &asked)) {
        return malformed_request(e);
    }
    struct span bare = span_of(asked.path);
    while (span_ends(bare, "/")) { /* with a slash, a link would be followed */
        bare.len--;
    }
    if (bare.len == 0 || span_ends(bare, "/.") || span_ends(bare, "/..")) {
        return err_set(e, -EINVAL, "%s: /, . and .. cannot be removed", asked.path);
    }
    SCOPED(mem) char *path = xmemdup(bare.ptr, bare.len);
    int r = asked.is_recursive ? remove_all(AT_FDCWD, path, 0) : remove(path) < 0 ? -errno : 0;
    return r < 0 ? err_set(e, r, "%s: %s", path, strerror(-r)) : 0;
}
