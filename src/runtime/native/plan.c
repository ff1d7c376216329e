#include "runtime/native/plan.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/resolve.h"
#include "core/fd.h"
#include "core/mem.h"
#include "runtime/native/mount_attr.h"

#define IN_THE_WAY "Something in the image, or in the workspace's files, is in the way"

void plan_drop(struct plan *plan) {
    for (size_t i = 0; i < plan->count; i++) {
        free(plan->steps[i].root);
        free(plan->steps[i].target);
        free(plan->steps[i].source);
        free(plan->steps[i].options);
    }
    free(plan->steps);
}

void plan_add(struct plan *plan, const char *root, const char *path, struct step step) {
    step.root = xstrdup(root);
    step.target = xstrdup(path);
    step.source = xstrdup(step.source ? step.source : "");
    step.options = xstrdup(step.options ? step.options : "");
    plan->steps = xgrow(plan->steps, plan->count, sizeof *plan->steps);
    plan->steps[plan->count++] = step;
}

static void add_node(struct plan *plan, const char *root, const char *path, enum step_kind kind,
                     mode_t mode) {
    plan_add(plan, root, path, (struct step){kind, .mode = mode, .advice = IN_THE_WAY});
}

void plan_add_way(struct plan *plan, const char *root, const char *from, const char *path,
                  enum step_kind kind) {
    SCOPED(mem) char *parent = xstrdup(path);

    for (char *slash = parent + strlen(from); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        add_node(plan, root, parent, kind, S_IFDIR | 0755);
    }
}

void plan_add_place(struct plan *plan, const char *root, const char *path, bool is_folder) {
    add_node(plan, root, path, STEP_PLACE, place_mode(is_folder));
}

static bool make_node(const char *name, mode_t mode) {
    return (S_ISDIR(mode) ? mkdir(name, mode) : mknod(name, mode, 0)) == 0;
}

static bool make_place(const char *name, mode_t mode) {
    struct stat st;

    if (make_node(name, mode)) {
        return true;
    }
    if (errno != EEXIST || lstat(name, &st) < 0) {
        return false;
    }
    return (st.st_mode & S_IFMT) == (mode & S_IFMT) ||
           (unlinkat(AT_FDCWD, name, S_ISDIR(st.st_mode) ? AT_REMOVEDIR : 0) == 0 &&
            make_node(name, mode));
}

static bool write_file(const struct step *step, const char *name) {
    int flags = O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC | (int)step->flags;
    SCOPED(fd) int fd = open(name, flags, step->mode);

    return fd >= 0 && fd_write_all(fd, step->content) == 0;
}

static bool bind(const char *source, const char *name, unsigned long attributes) {
    SCOPED(fd) int tree = mount_copy_tree(source);

    return tree >= 0 && mount_add_attributes(tree, "", attributes) == 0 &&
           mount_move(tree, "", name) == 0;
}

/* mount() takes two thirds of the time of the calls above, and there is no link left to follow. */
static bool show(const struct step *step, const char *name) {
    return make_place(name, step->mode) &&
           mount(step->source, name, NULL, MS_BIND | MS_REC, NULL) == 0 &&
           mount_add_attributes(AT_FDCWD, name, step->flags) == 0;
}

/* Unlike the newer calls, mount() would follow a link. */
static bool mount_new(const char *type, const char *name, unsigned long flags,
                      const char *options) {
    if (readlink(name, &(char){0}, 1) > 0) {
        errno = ELOOP;
        return false;
    }
    return mount(type, name, type, flags, options) == 0;
}

/* The kernel refuses an unprivileged overlay on a folder that has mounts below it, as /usr has in
 * WSL. Either way, nothing written reaches the host. */
static bool overlay(const struct step *step, const char *name) {
    return mount_new("overlay", name, MS_NOSUID | MS_NODEV, step->options) ||
           bind(step->source, name, MOUNT_READ_ONLY);
}

/* Pivoting onto itself stacks the old root on the new, from where it is then detached. */
static bool pivot(const char *root) {
    return chdir(root) == 0 && syscall(SYS_pivot_root, ".", ".") == 0 &&
           umount2(".", MNT_DETACH) == 0 && chdir("/") == 0;
}

static bool limit_pids(rlim_t count) {
    struct rlimit limit;

    getrlimit(RLIMIT_NPROC, &limit);
    limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, count);
    return setrlimit(RLIMIT_NPROC, &limit) == 0;
}

static bool attempt(const struct step *step, const char *name) {
    switch (step->kind) {
    case STEP_FOLDER:
        return mkdir(name, step->mode) == 0 || errno == EEXIST;
    case STEP_PLACE:
        return make_place(name, step->mode);
    case STEP_FILE:
        return write_file(step, name);
    case STEP_LINK:
        return symlink(step->source, name) == 0;
    case STEP_MOUNT:
        return mount_new(step->source, name, step->flags, step->options);
    case STEP_BIND:
        return bind(step->source, name, step->flags);
    case STEP_SHOW:
        return show(step, name);
    case STEP_OVERLAY:
        return overlay(step, name);
    case STEP_MOVE:
        return mount_move(AT_FDCWD, step->source, name) == 0;
    case STEP_PIVOT:
        return pivot(name);
    case STEP_UNSHARE:
        return unshare((int)step->flags) == 0;
    case STEP_PIDS:
        return limit_pids(step->flags);
    }
    return false;
}

/* With the slash that ends it. */
static struct span folder_of(const struct step *step) {
    return (struct span){step->target, (size_t)(strrchr(step->target, '/') + 1 - step->target)};
}

static bool enter_folder(const struct step *step) {
    struct span folder = folder_of(step);
    char path[PATH_MAX];

    if (folder.len >= sizeof path) {
        errno = ENAMETOOLONG;
        return false;
    }
    if (chdir(step->root) < 0) {
        return false;
    }
    if (span_is(folder, "/")) {
        return true;
    }
    *(char *)mempcpy(path, folder.ptr, folder.len) = '\0';
    SCOPED(fd)
    int fd =
        resolve_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
    return fd >= 0 && fchdir(fd) == 0;
}

/* `*entered` is the step whose folder is the current one, if any. */
static bool apply(const struct step *step, const struct step **entered) {
    const struct step *before = *entered;

    *entered = NULL;
    if (!*step->root) {
        return attempt(step, step->target);
    }
    bool is_there = before && strcmp(before->root, step->root) == 0 &&
                    span_equal(folder_of(before), folder_of(step));
    if (!is_there && !enter_folder(step)) {
        return false;
    }
    *entered = step;
    return attempt(step, step->target + folder_of(step).len);
}

const struct step *plan_apply(const struct plan *plan) {
    const struct step *entered = NULL;

    for (const struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
        if (!apply(step, &entered) && step->excused != errno && step->excused != STEP_OPTIONAL) {
            return step;
        }
    }
    return NULL;
}

char *step_describe(const struct step *step) {
    switch (step->kind) {
    case STEP_MOUNT:
    case STEP_BIND:
    case STEP_SHOW:
    case STEP_OVERLAY:
        return xasprintf("mount %s", step->source);
    case STEP_UNSHARE:
    case STEP_PIDS:
        return xstrdup("apply the limits");
    case STEP_PIVOT:
        return xstrdup("change the root");
    case STEP_MOVE:
        return xasprintf("mount on %s", step->target);
    default:
        return xasprintf("make %s", step->target);
    }
}
