#include "git/path.h"

#include <sys/stat.h>

#include "base/paths.h"
#include "core/fd.h"
#include "core/mem.h"

char *git_path_parent(const char *path) {
    return xmemdup(path, (size_t)MAX(1, strrchr(path, '/') - path));
}

char *git_path_join(const char *folder, const char *path) {
    SCOPED(mem) char *whole = xasprintf("%s/%s", *path == '/' ? "" : folder, path);
    struct buf plain = BUF_INIT(strlen(whole) + 1);
    struct span rest = span_of(whole), part;

    while (span_split(&rest, '/', &part)) {
        if (span_is(part, "..")) {
            buf_truncate(&plain, plain.len ? (size_t)(strrchr(plain.ptr, '/') - plain.ptr) : 0);
        } else if (part.len > 0 && !span_is(part, ".")) {
            buf_printf(&plain, "/%.*s", SPAN_ARG(part));
        }
    }
    buf_add_text(&plain, plain.len ? "" : "/");
    return buf_take(&plain);
}

char *git_path_expand(const char *folder, const char *path) {
    if (span_starts(span_of(path), "~/")) {
        SCOPED(mem) char *home = paths_home();
        return xasprintf("%s%s", home, path + 1);
    }
    return *path == '/' ? xstrdup(path) : xasprintf("%s/%s", folder, path);
}

int git_path_open(const char *path, int flags) {
    SCOPED(mem) char *copy = xstrdup(path);
    SCOPED(fd) int fd = open("/", O_PATH | O_CLOEXEC);

    for (char *rest = copy + 1; rest && fd >= 0;) {
        const char *name = strsep(&rest, "/");
        SCOPED(fd) int parent = fd;
        fd = openat(parent, *name ? name : ".",
                    (rest ? O_PATH | O_DIRECTORY : flags) | O_NOFOLLOW | O_CLOEXEC);
    }
    return fd < 0 ? -errno : fd_take(&fd);
}

int git_path_open_folder(const char *path) {
    return git_path_open(path, O_PATH | O_DIRECTORY);
}

bool git_path_set_mode(int fd, mode_t mode) {
    SCOPED(mem) char *path = xasprintf("/proc/self/fd/%d", fd);

    return chmod(path, mode & ALLPERMS) == 0;
}

bool git_path_read(const char *path, struct buf *into) {
    SCOPED(fd) int fd = git_path_open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    struct stat st;

    return fd >= 0 && fstat(fd, &st) == 0 && S_ISREG(st.st_mode) && fd_read_all(fd, into) == 0;
}

char *git_pointer_parse(struct span text, const char *prefix) {
    while (span_ends(text, "\n") || span_ends(text, "\r")) {
        text.len--;
    }
    bool ok = span_skip(&text, prefix) && text.len > 0 && text.len < PATH_MAX;
    return ok ? xmemdup(text.ptr, text.len) : NULL;
}

char *git_pointer_read(const char *path, const char *prefix) {
    SCOPED(buf) struct buf text = BUF_INIT(MIB);

    return git_path_read(path, &text) ? git_pointer_parse(buf_span(&text), prefix) : NULL;
}

void git_path_find_writable(const struct mounts *mounts, const char *path, struct strv *inside) {
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = &mounts->items[i];
        const char *rest = mount->kind == MOUNT_SHARED ? path_within(path, mount->source) : NULL;
        SCOPED(mem) char *place = rest ? xasprintf("%s%s", mount->target, rest) : NULL;
        if (place && mounts_find(mounts, place) == mount) {
            strv_add(inside, place);
        }
    }
}

void git_path_global_configs(struct strv *out) {
    const char *only = paths_getenv("GIT_CONFIG_GLOBAL");
    const char *folder = paths_getenv("XDG_CONFIG_HOME");
    SCOPED(mem) char *home = paths_home();

    if (only) {
        strv_add(out, only);
        return;
    }
    strv_push(out, xasprintf("%s%s/git/config", folder ? folder : home, folder ? "" : "/.config"));
    strv_push(out, xasprintf("%s/.gitconfig", home));
}
