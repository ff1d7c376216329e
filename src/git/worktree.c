#include "git/worktree.h"

#include "core/fd.h"
#include "core/mem.h"
#include "git/path.h"
#include "wire/message.h"

static bool exists(const char *folder, const char *name, int flags) {
    SCOPED(mem) char *path = git_path_join(folder, name);
    SCOPED(fd) int fd = git_path_open(path, O_PATH | flags);

    return fd >= 0;
}

/* Where a file of git's own in `folder` points, or NULL. */
static char *read_target(const char *folder, const char *name) {
    SCOPED(mem) char *file = git_path_join(folder, name);
    SCOPED(mem) char *path = git_pointer_read(file, "");

    return path ? git_path_join(folder, path) : NULL;
}

static bool points_to(const char *folder, const char *name, const char *expected) {
    SCOPED(mem) char *target = read_target(folder, name);

    return target && strcmp(target, expected) == 0;
}

static bool is_worktree_of(const char *folder, const char *common, const char *dot_git) {
    SCOPED(mem) char *parent = git_path_parent(folder);

    return span_ends(span_of(parent), "/worktrees") && points_to(folder, "gitdir", dot_git) &&
           points_to(folder, "commondir", common) && exists(folder, "HEAD", 0) &&
           exists(common, "HEAD", 0) && exists(common, "objects", O_DIRECTORY) &&
           exists(common, "refs", O_DIRECTORY);
}

char *git_worktree_folder(const char *project) {
    SCOPED(mem) char *dot_git = git_path_join(project, ".git");
    SCOPED(mem) char *pointer = git_pointer_read(dot_git, "gitdir: ");
    SCOPED(mem) char *folder = pointer ? git_path_join(project, pointer) : NULL;
    SCOPED(mem) char *common = folder ? git_path_join(folder, "../..") : NULL;

    return folder && is_worktree_of(folder, common, dot_git) ? mem_take(&folder) : NULL;
}

static bool is_needed_by_sandbox(const char *target) {
    static const char *const whole[] = {"/proc", "/sys", "/dev", GUEST_FOLDER, GUEST_WORKSPACE};
    static const char *const tops[] = {"/",    "/bin",  "/etc",  "/home", "/lib", "/lib64", "/opt",
                                       "/run", "/root", "/sbin", "/tmp",  "/usr", "/var"};
    bool needed = false;

    for (size_t i = 0; i < COUNT(whole); i++) {
        needed |= path_within(target, whole[i]) != NULL;
    }
    for (size_t i = 0; i < COUNT(tops); i++) {
        needed |= strcmp(target, tops[i]) == 0;
    }
    return needed;
}

/* With one mount in another, a runtime would make the inner one's mount point on the host. */
static bool is_free(const struct mounts *mounts, const char *common, const char *target) {
    for (size_t i = 0; i < mounts->count; i++) {
        const char *rest = path_within(mounts->items[i].target, target);
        if (rest && *rest && !exists(common, rest + 1, O_DIRECTORY)) {
            return false;
        }
    }
    return !mounts_find(mounts, target) && !is_needed_by_sandbox(target);
}

/* A bare repository often has its worktrees in it. The others are none of the sandbox's business,
 * and the project itself would show there without its private folders. */
static void hide_trees(struct mounts *mounts, const char *common, const char *target) {
    SCOPED(mem) char *worktrees = git_path_join(common, "worktrees");
    int fd = git_path_open(worktrees, O_RDONLY | O_DIRECTORY);
    SCOPED(dir) DIR *dir = fd >= 0 ? fdopendir(fd) : NULL;

    for (struct dirent *entry; dir && (entry = dir_next(dir));) {
        SCOPED(mem) char *folder = git_path_join(worktrees, entry->d_name);
        SCOPED(mem) char *dot_git = read_target(folder, "gitdir");
        SCOPED(mem) char *tree = dot_git ? git_path_parent(dot_git) : NULL;
        const char *rest = tree ? path_within(tree, common) : NULL;
        SCOPED(mem) char *place = rest && *rest ? git_path_join(target, rest + 1) : NULL;
        if (place && exists(tree, ".git", 0) && *mounts_find(mounts, place)->source) {
            mounts_pin_parents(mounts, place);
            mounts_add(mounts, MOUNT_MASK, NULL, place);
        }
    }
}

char *git_worktree_mount(const char *project, enum mount_kind kind, struct mounts *mounts,
                         const struct notifier *notifier) {
    SCOPED(mem) char *dot_git = git_path_join(project, ".git");
    SCOPED(mem) char *pointer = git_pointer_read(dot_git, "gitdir: ");
    SCOPED(mem) char *folder = pointer ? git_path_join(project, pointer) : NULL;

    if (!folder || path_within(folder, project)) {
        return mem_take(&dot_git);
    }
    /* A relative pointer leads somewhere else from /workspace than it does on the host. */
    SCOPED(mem) char *inside = git_path_join(GUEST_WORKSPACE, pointer);
    SCOPED(mem) char *target = git_path_join(inside, "../..");
    SCOPED(mem) char *common = git_path_join(folder, "../..");
    SCOPED(mem) char *shown = mounts_host_path(mounts, inside);

    if (shown && strcmp(shown, folder) == 0) {
        return mem_take(&folder); /* by a volume of the user's */
    }
    if (!is_worktree_of(folder, common, dot_git)) {
        notify(notifier, NOTICE_INFO, "git will not work inside: .git names a folder that %s",
               strstr(folder, "/modules/")
                   ? "belongs to a superproject. Start there instead"
                   : "does not name this project in return. If either was moved, run: git "
                     "worktree repair");
        return mem_take(&dot_git);
    }
    if (is_free(mounts, common, target)) {
        mounts_add(mounts, kind, common, target);
        hide_trees(mounts, common, target);
    } else {
        notify(notifier, NOTICE_INFO,
               "git will not work inside: the repository belongs at %s, which is taken", target);
    }
    return mem_take(&folder);
}
