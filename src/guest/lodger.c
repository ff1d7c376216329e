#include "guest/lodger.h"

#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "core/clock.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "core/removal.h"
#include "guest/descendants.h"

#define COPY_NAME "workspace"
#define SCRATCH_NAME "run"

/* For workers to end the calls that were under way, before the rest is left running. */
#define SETTLING_MS 200

/* A timeout kills by the numbers in /proc, and those of another namespace would be strangers. */
static int check_proc(struct err *e) {
    char self[16] = "";
    uint64_t pid = 0;

    if (readlink("/proc/self", self, sizeof self - 1) < 0 ||
        !span_number(span_of(self), 10, &pid) || pid != (uint64_t)getpid()) {
        return err_set(e, -ENOENT, "the guest needs a /proc that shows its processes; mount one");
    }
    return 0;
}

/* A lodger locks its folder before it makes the scratch folder, and holds the lock for life. */
static void remove_if_deserted(int parent, const char *name) {
    SCOPED(fd) int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat st;

    if (fstat(fd, &st) == 0 && st.st_uid == geteuid() && faccessat(fd, GUEST_NAME, F_OK, 0) == 0 &&
        faccessat(fd, SCRATCH_NAME, F_OK, 0) == 0 && fd_try_lock(fd) == 0) {
        remove_tree(parent, name, NULL, &(struct err){0});
    }
}

/* Of lodgers that were killed outright. */
static void sweep_beside(const char *folder) {
    SCOPED(mem) char *parent = xasprintf("%s/..", folder);
    SCOPED(dir) DIR *dir = opendir(parent);

    for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
        if (span_starts(span_of(entry->d_name), LODGER_PREFIX)) {
            remove_if_deserted(dirfd(dir), entry->d_name);
        }
    }
}

/* What is left running may still need the project's copy. */
static void clear_folder(const char *folder, bool spares_copy) {
    SCOPED(dir) DIR *dir = spares_copy ? opendir(folder) : NULL;
    struct err ignored;

    for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
        if (strcmp(entry->d_name, COPY_NAME) != 0) {
            remove_tree(dirfd(dir), entry->d_name, NULL, &ignored);
        }
    }
    if (spares_copy) {
        rmdir(folder);
    } else {
        remove_tree(AT_FDCWD, folder, NULL, &ignored);
    }
}

static void await_relay(struct descendants *all, const sigset_t *signals) {
    while (!all->exited) {
        int number = sigwaitinfo(signals, NULL);
        if (number > 0 && number != SIGCHLD) {
            kill(all->leader, SIGKILL);
        }
        descendants_reap(all);
    }
}

static _Noreturn void oversee(struct descendants *all, const sigset_t *signals,
                              const struct lodging *lodging) {
    chdir("/");
    await_relay(all, signals);
    if (!lodging->leaves_running) {
        descendants_kill(all);
    }
    for (int64_t deadline_ms = clock_deadline_ms(SETTLING_MS);
         !all->all_gone && clock_now_ms() < deadline_ms; descendants_reap(all)) {
        poll(&(struct pollfd){all->signals, POLLIN, 0}, 1, clock_poll_timeout(deadline_ms));
    }
    clear_folder(lodging->folder, lodging->leaves_running && !all->all_gone);
    _exit((int)all->status);
}

static int split(const struct lodging *lodging, struct err *e) {
    static const int awaited[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    struct descendants all;
    sigset_t signals;

    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT(awaited); i++) {
        sigaddset(&signals, awaited[i]);
    }
    sigprocmask(SIG_SETMASK, &signals, NULL);
    signal(SIGCHLD, SIG_DFL);
    if (check_proc(e) < 0 || descendants_watch(&all, e) < 0) {
        return e->code;
    }
    if ((all.leader = fork()) < 0) {
        return err_sys(e, "start the guest");
    }
    if (all.leader > 0) {
        oversee(&all, &signals, lodging);
    }
    /* Out of reach of a hangup, which what is left running must survive. */
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return 0;
}

int lodger_move_in(char **arguments, struct lodging *out, struct err *e) {
    const char *folder = *arguments ? realpath(*arguments, NULL) : NULL;

    if (!folder || !span_starts(span_of(strrchr(folder, '/') + 1), LODGER_PREFIX)) {
        return err_set(e, -EINVAL, "this program is for hutch to start, in a folder made for it");
    }
    *out = (struct lodging){folder, arguments[1] && strcmp(arguments[1], LODGER_LEAVES) == 0};
    prctl(PR_SET_DUMPABLE, 0);
    flock(open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC), LOCK_EX);
    sweep_beside(folder);
    if (strlen(folder) > GUEST_FOLDER_MAX) {
        err_set(e, -ENAMETOOLONG, "the path %s is too long; set TMPDIR to a shorter one", folder);
    } else if (split(out, e) == 0) {
        return 0;
    }
    clear_folder(folder, false);
    return e->code;
}

static void set_if_absent(struct strv *env, const char *name, const char *value) {
    if (value && !strv_getenv(env, name)) {
        strv_setenv(env, name, value);
    }
}

static void build_env(const struct place *place, struct strv *env) {
    const struct passwd *known = getpwuid(geteuid());
    SCOPED(mem) char *number = xasprintf("%u", geteuid());

    for (char **variable = environ; *variable; variable++) {
        strv_putenv(env, *variable);
    }
    set_if_absent(env, "PATH", PLACE_DEFAULT_PATH);
    set_if_absent(env, "HOME", known ? known->pw_dir : "/");
    set_if_absent(env, "USER", known ? known->pw_name : geteuid() == 0 ? "root" : number);
    set_if_absent(env, "SHELL", place->shell);
    set_if_absent(env, "LC_CTYPE", strv_getenv(env, "LANG") ? NULL : "C.UTF-8");
}

/* For commits in the copy. It stands in for the system's file, so the owner's own settings win. */
static void offer_git_config(const struct guest_setup *setup, const char *folder,
                             struct strv *env) {
    SCOPED(mem) char *path = xasprintf("%s/gitconfig", folder);
    SCOPED(mem)
    char *text = xasprintf("%s\n[include]\n\tpath = /etc/gitconfig\n", setup->git_config);

    if (file_write(AT_FDCWD, path, O_CREAT, span_of(text), &(struct err){0}) == 0) {
        set_if_absent(env, "GIT_CONFIG_SYSTEM", path);
    }
}

int lodger_settle(const struct guest_setup *setup, struct place *place, struct strv *env,
                  struct err *e) {
    const char *folder = place->lodging.folder;
    bool holds_copy = *setup->host_path;

    place->scratch = xasprintf("%s/" SCRATCH_NAME, folder);
    place->spills = xasprintf("%s/output", folder);
    place->workspace = holds_copy ? xasprintf("%s/" COPY_NAME, folder) : getcwd(NULL, 0);
    if (!place->workspace) {
        return err_sys(e, "find the directory that the shell started in");
    }
    if (mkdir(place->scratch, 0700) < 0 || (holds_copy && mkdir(place->workspace, 0755) < 0)) {
        return err_sys(e, "make a folder in %s", folder);
    }
    build_env(place, env);
    if (holds_copy) {
        offer_git_config(setup, folder, env);
    }
    return 0;
}
