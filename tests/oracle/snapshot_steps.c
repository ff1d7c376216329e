/*
 * snapshot_steps PROJECT VERB [ARGUMENT...] - one step of an undo or an apply, on its own.
 *
 *     take                                  prints the id of a new snapshot
 *     plant TREE (PATH MODE TEXT)...        prints the id of an edited one; MODE is git's, in octal
 *     merge FROM TO ONTO [-f] [PATH...]     prints an id, and "conflict PATH" or "skipped PATH"
 *     land FROM TO | finish [-f] | back [-f]   print "conflict PATH"
 *     patch FROM TO [-n]
 *
 * Each record ends in a NUL. The linker puts a hook before the calls that change files, and
 * FAULT="N WHAT" strikes at the Nth in the project: "kill", "full", or a command for sh.
 */
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "core/fd.h"
#include "core/file.h"
#include "snapshot/merge/landing.h"
#include "snapshot/merge/merge.h"
#include "snapshot/merge/patch.h"
#include "snapshot/vault/camera.h"

static const char *project;

static bool is_in_project(int fd) {
    char link[32], path[PATH_MAX] = "";

    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && path_within(path, project);
}

/* Whether the call is to fail. */
static bool strike(int fd, const char *call) {
    static long calls;
    char *what = getenv("FAULT");
    pid_t pid;

    if (!what || !is_in_project(fd) || ++calls != strtol(what, &what, 10)) {
        return false;
    }
    dprintf(STDERR_FILENO, "struck at %s\n", call);
    if (strcmp(++what, "kill") == 0) {
        raise(SIGKILL);
    }
    if (strcmp(what, "full") == 0) {
        errno = ENOSPC;
        return true;
    }
    if (posix_spawnp(&pid, "sh", NULL, NULL, (char *[]){"sh", "-c", what, NULL}, environ) == 0) {
        waitpid(pid, NULL, 0);
    }
    return false;
}

#define HOOK(name, fd, parameters, ...)                             \
    int __real_##name parameters;                                   \
    int __wrap_##name parameters;                                   \
    int __wrap_##name parameters {                                  \
        return strike(fd, #name) ? -1 : __real_##name(__VA_ARGS__); \
    }

HOOK(fchmod, fd, (int fd, mode_t mode), fd, mode)
HOOK(mkdirat, fd, (int fd, const char *name, mode_t mode), fd, name, mode)
HOOK(symlinkat, fd, (const char *target, int fd, const char *name), target, fd, name)
HOOK(unlinkat, fd, (int fd, const char *name, int flags), fd, name, flags)
HOOK(renameat2, fd, (int old_fd, const char *old, int fd, const char *name, unsigned flags), old_fd,
     old, fd, name, flags)

/* Nothing here outlives a power cut, and there are hundreds of runs. */
int __wrap_fsync(int fd);
int __wrap_fsync(int fd) {
    return strike(fd, "fsync") ? -1 : 0;
}

int __wrap_syncfs(int fd);
int __wrap_syncfs(int fd) {
    return __wrap_fsync(fd);
}

static struct oid id_of(const char *text) {
    struct oid id;

    if (!text || !oid_parse(span_of(text), &id)) {
        abort();
    }
    return id;
}

static bool has_flag(char **args, const char *flag) {
    return *args && strcmp(*args, flag) == 0;
}

static int print_id(struct vault *vault, const struct oid *id, struct err *e) {
    char text[OID_TEXT_SIZE];

    oid_format(id, text);
    printf("%s%c", text, '\0');
    return vault_flush(vault, e);
}

static void print_paths(const char *label, const struct strv *paths) {
    for (size_t i = 0; i < paths->count; i++) {
        printf("%s %s%c", label, paths->items[i], '\0');
    }
}

static int take(struct vault *vault, char **args, struct err *e) {
    const struct exclusions none = {0};
    SCOPED(camera) struct camera *camera = camera_new(vault, &none);
    SCOPED(shot) struct shot shot = {0};

    (void)args;
    if (camera_take(camera, NULL, 0, NULL, &shot, e) < 0) {
        return e->code;
    }
    return print_id(vault, &shot.tree, e);
}

static int plant(struct vault *vault, char **args, struct err *e) {
    SCOPED(changes) struct changes changes = {0};
    struct oid tree = id_of(*args++), edited;

    for (; *args; args += 3) {
        mode_t mode = (mode_t)strtol(args[1], NULL, 8);
        struct node node = {S_ISDIR(mode)   ? NODE_FOLDER
                            : S_ISLNK(mode) ? NODE_LINK
                                            : NODE_FILE,
                            (uint16_t)(mode & ALLPERMS)};
        if (!S_ISDIR(mode) && vault_write(vault, span_of(args[2]), &node.id, e) < 0) {
            return e->code;
        }
        changes_add(&changes, args[0], (struct node){0}, node);
    }
    return tree_edit(vault, &tree, &changes, &edited, e) < 0 ? e->code
                                                             : print_id(vault, &edited, e);
}

static int merge(struct vault *vault, char **args, struct err *e) {
    struct merge wanted = {id_of(args[0]), id_of(args[1]), id_of(args[2])};
    SCOPED(merge_report) struct merge_report report = {0};
    SCOPED(strv) struct strv paths = {0};
    struct oid merged;

    wanted.force = has_flag(args + 3, "-f");
    for (args += wanted.force ? 4 : 3; *args; args++) {
        strv_add(&paths, *args);
        wanted.paths = &paths;
    }
    if (merge_trees(vault, &wanted, &merged, &report, e) < 0 || print_id(vault, &merged, e) < 0) {
        return e->code;
    }
    print_paths("conflict", &report.conflicts);
    print_paths("skipped", &report.skipped);
    return 0;
}

/* `args` are preceded by the verb. */
static int land(struct vault *vault, char **args, struct err *e) {
    SCOPED(strv) struct strv conflicts = {0};
    SCOPED(fd) int lock = landing_lock(vault, e);
    enum landing_way way = has_flag(args - 1, "finish") ? LANDING_FINISH : LANDING_TAKE_BACK;

    if (lock < 0) {
        return lock;
    }
    int r = has_flag(args - 1, "land")
                ? landing_run(vault, &(struct landing){id_of(args[0]), id_of(args[1]), "a\nnote"},
                              &conflicts, e)
                : landing_resume(vault, way, has_flag(args, "-f"), &conflicts, e);
    print_paths("conflict", &conflicts);
    return r < 0 ? r : landing_close(vault, e);
}

static int print_line(void *context, enum patch_part part, struct span line, struct err *e) {
    (void)part;
    if (memchr(line.ptr, '\n', line.len) != line.ptr + line.len - 1) {
        return err_set(e, -EINVAL, "not one whole line: %.*s", SPAN_ARG(line));
    }
    return fwrite(line.ptr, line.len, 1, context) == 1 ? 0 : err_sys(e, "write");
}

static int patch(struct vault *vault, char **args, struct err *e) {
    SCOPED(changes) struct changes changes = {0};
    struct oid from = id_of(args[0]), to = id_of(args[1]);

    if (tree_compare(vault, &from, &to, &changes, e) < 0) {
        return e->code;
    }
    return patch_write(vault, &changes, has_flag(args + 2, "-n") ? PATCH_NAME_BINARIES : 0,
                       (struct patch_sink){print_line, stdout}, e);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        int (*run)(struct vault *vault, char **args, struct err *e);
    } verbs[] = {
        {"take", take},   {"plant", plant}, {"merge", merge}, {"land", land},
        {"finish", land}, {"back", land},   {"patch", patch},
    };
    struct err e = {.msg = "usage: snapshot_steps PROJECT VERB [ARGUMENT...]"};
    SCOPED(vault) struct vault *vault = NULL;

    for (size_t i = 0; argc > 2 && i < COUNT(verbs); i++) {
        project = argv[1];
        if (strcmp(argv[2], verbs[i].name) == 0 &&
            vault_open(project, VAULT_CREATE, &vault, &e) == 0 &&
            verbs[i].run(vault, argv + 3, &e) == 0) {
            return 0;
        }
    }
    fprintf(stderr, "%s\n", e.msg);
    return 1;
}
