#include "base/process.h"

#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "core/fd.h"
#include "core/mem.h"
#include "core/strv.h"

/* One for the process, as the environment is. */
static struct {
    pthread_mutex_t lock;
    struct strv names;
} withheld = {PTHREAD_MUTEX_INITIALIZER};

/* Shared by the threads that are starting a child. */
static pthread_rwlock_t starting = PTHREAD_RWLOCK_INITIALIZER;

void process_withhold(const char *name) {
    pthread_mutex_lock(&withheld.lock);
    if (!strv_has(&withheld.names, name)) {
        strv_add(&withheld.names, name);
    }
    pthread_mutex_unlock(&withheld.lock);
}

/* The caller frees the array alone. */
static char **inheritance(void) {
    char **env = NULL;
    size_t count = 0;

    pthread_mutex_lock(&withheld.lock);
    for (char **entry = environ; *entry; entry++) {
        SCOPED(mem) char *name = xmemdup(*entry, strcspn(*entry, "="));
        if (!strv_has(&withheld.names, name)) {
            env = xgrow(env, count, sizeof *env);
            env[count++] = *entry;
        }
    }
    pthread_mutex_unlock(&withheld.lock);
    return xgrow(env, count, sizeof *env);
}

/* Copies of a child's descriptors, or one dup2() could overwrite the source of the next. */
struct sources {
    int fds[PROCESS_FDS];
    int count;
};

static void sources_drop(struct sources *sources) {
    while (sources->count > 0) {
        fd_drop(&sources->fds[--sources->count]);
    }
}

static bool copy_sources(const struct process *process, struct sources *sources) {
    for (; sources->count < PROCESS_FDS; sources->count++) {
        int given = process->fds[sources->count], *copy = &sources->fds[sources->count];
        *copy = given < 0 ? -1 : fcntl(given, F_DUPFD_CLOEXEC, PROCESS_FDS);
        if (given >= 0 && *copy < 0) {
            return false;
        }
    }
    return true;
}

int process_start(const struct process *process, pid_t *out, struct err *e) {
    SCOPED(mem) char **inherited = process->env ? NULL : inheritance();
    SCOPED(sources) struct sources sources = {0};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals;

    if (!copy_sources(process, &sources)) {
        return err_sys(e, "run %s", process->program);
    }
    posix_spawn_file_actions_init(&actions);
    for (int target = 0; target < PROCESS_FDS; target++) {
        if (sources.fds[target] < 0) {
            posix_spawn_file_actions_addopen(&actions, target, "/dev/null", O_RDWR, 0);
        } else {
            posix_spawn_file_actions_adddup2(&actions, sources.fds[target], target);
        }
    }
    posix_spawn_file_actions_addclosefrom_np(&actions, PROCESS_FDS);

    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, (short)(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                                  (process->new_session ? POSIX_SPAWN_SETSID : 0)));

    pthread_rwlock_rdlock(&starting);
    int number = posix_spawnp(out, process->program, &actions, &attributes, process->argv,
                              process->env ? process->env : inherited);
    pthread_rwlock_unlock(&starting);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return number ? err_set(e, -number, "run %s: %s", process->program, strerror(number)) : 0;
}

bool process_take_stdio(int *in_fd, int *out_fd) {
    SCOPED(fd) int null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);

    *in_fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    *out_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    dup2(null_fd, STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    return *in_fd >= 0 && *out_fd >= 0;
}

uint64_t process_raise_file_limit(uint64_t wanted) {
    struct rlimit limit = {0};

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < wanted) {
        limit.rlim_cur = MIN(limit.rlim_max, wanted);
        setrlimit(RLIMIT_NOFILE, &limit);
        getrlimit(RLIMIT_NOFILE, &limit);
    }
    return limit.rlim_cur;
}

void process_await_starts(void) {
    pthread_rwlock_wrlock(&starting);
    pthread_rwlock_unlock(&starting);
}

int process_wait(pid_t pid) {
    int status = 0;

    while (waitpid(pid, &status, 0) < 0 && errno == EINTR) {
    }
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
