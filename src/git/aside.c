#include "git/aside.h"

#include "base/text.h"
#include "core/fd.h"
#include "core/mem.h"
#include "git/path.h"
#include "git/survey.h"

void git_unlock_folder(const char *path) {
    SCOPED(fd) int fd = git_path_open_folder(path);
    struct stat st;

    if (fd >= 0 && fstat(fd, &st) == 0) {
        git_path_set_mode(fd, st.st_mode | S_IRUSR | S_IXUSR);
    }
}

static void put(int folder, const char *name, struct git_stand_in stand_in,
                const struct stat *owner) {
    if (S_ISLNK(stand_in.mode)) {
        SCOPED(mem) char *target = xmemdup(stand_in.text.ptr, stand_in.text.len);
        (void)!symlinkat(target, folder, name);
    } else if (S_ISREG(stand_in.mode)) {
        SCOPED(fd)
        int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                        (stand_in.mode & DEFFILEMODE) | S_IRUSR | S_IWUSR);
        if (fd >= 0 && fd_write_all(fd, stand_in.text) == 0) {
            (void)!fchown(fd, owner->st_uid, owner->st_gid); /* root, in another's project */
        }
    }
}

int git_set_aside(const char *path, struct git_stand_in stand_in, char **new_name) {
    SCOPED(mem) char *parent = git_path_parent(path);
    SCOPED(fd) int folder = git_path_open_folder(parent);
    const char *name = strrchr(path, '/') + 1;
    struct stat st;
    char id[9];

    if (folder < 0 || fstat(folder, &st) < 0) {
        return folder < 0 ? folder : -errno;
    }
    /* A name that could be foreseen could be taken beforehand. */
    text_random_id(id, sizeof id);
    SCOPED(mem) char *aside = xasprintf("%.200s" GIT_SET_ASIDE "%s", name, id);
    bool is_locked = !(st.st_mode & S_IWUSR);

    if (is_locked) {
        git_path_set_mode(folder, st.st_mode | S_IWUSR);
    }
    int r = renameat(folder, name, folder, aside) < 0 ? -errno : 0;
    if (r == 0) {
        put(folder, name, stand_in, &st);
        *new_name = mem_take(&aside);
    }
    if (is_locked) {
        git_path_set_mode(folder, st.st_mode);
    }
    return r;
}
