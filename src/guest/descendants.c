#include "guest/descendants.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "core/clock.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"

#define KILL_ROUND_MS 10
#define KILL_WAIT_MS 3000

struct process {
    pid_t pid, parent;
    uint64_t threads;
};

/* This process comes first, then its descendants, then the others. */
struct family {
    struct process *all;
    size_t ours, count;
};

static void family_drop(struct family *family) {
    free(family->all);
}

/* /proc/PID/stat reads "PID (NAME) STATE PARENT ...", and NAME may hold anything. */
static bool read_process(int proc_fd, const char *name, struct process *out) {
    enum {
        PARENT = 2,
        THREADS = 18
    };
    char path[32], line[512];
    uint64_t pid, fields[THREADS + 1] = {0};

    if (!span_number(span_of(name), 10, &pid)) {
        return false;
    }
    snprintf(path, sizeof path, "%d/stat", (pid_t)pid);
    SCOPED(fd) int fd = openat(proc_fd, path, O_RDONLY | O_CLOEXEC);
    ssize_t len = read(fd, line, sizeof line - 1);
    line[MAX(len, 0)] = '\0';

    const char *after_name = strrchr(line, ')');
    struct span rest = span_of(after_name ? after_name : ""), field;
    for (size_t i = 0; i < COUNT(fields) && span_split(&rest, ' ', &field); i++) {
        span_number(field, 10, &fields[i]);
    }
    *out = (struct process){(pid_t)pid, (pid_t)fields[PARENT], MAX(fields[THREADS], 1)};
    return after_name;
}

static struct family find_family(void) {
    SCOPED(dir) DIR *proc = opendir("/proc");
    struct family family = {xgrow(NULL, 0, sizeof *family.all), 1, 1};

    family.all[0].pid = getpid();
    for (const struct dirent *entry; proc && (entry = dir_next(proc));) {
        family.all = xgrow(family.all, family.count, sizeof *family.all);
        family.count += read_process(dirfd(proc), entry->d_name, &family.all[family.count]);
    }
    for (size_t parent = 0; parent < family.ours; parent++) {
        for (size_t i = family.ours; i < family.count; i++) {
            if (family.all[i].parent == family.all[parent].pid) {
                struct process child = family.all[i];
                family.all[i] = family.all[family.ours];
                family.all[family.ours++] = child;
            }
        }
    }
    return family;
}

static void signal_family(const struct family *family, int number) {
    for (size_t i = 1; i < family->ours; i++) {
        kill(family->all[i].pid, number);
    }
}

void descendants_signal(int number) {
    SCOPED(family) struct family family = find_family();

    signal_family(&family, number);
    signal_family(&family, SIGCONT);
}

struct census descendants_count(void) {
    SCOPED(family) struct family family = find_family();
    struct census census = {0};

    for (size_t i = 1; i < family.count; i++) {
        census.ours += i < family.ours ? family.all[i].threads : 0;
        census.all += family.all[i].threads;
    }
    return census;
}

int descendants_watch(struct descendants *descendants, struct err *e) {
    sigset_t wanted;

    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    *descendants = (struct descendants){signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK)};
    /* Older gVisor has no subreapers. There, an orphan lives until the sandbox ends. */
    if (descendants->signals < 0 || (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 && errno != EINVAL)) {
        return err_sys(e, "watch the command's processes");
    }
    return 0;
}

void descendants_drop(struct descendants *descendants) {
    fd_drop(&descendants->signals);
}

void descendants_reap(struct descendants *descendants) {
    struct signalfd_siginfo info;
    int status;
    pid_t pid;

    read(descendants->signals, &info, sizeof info);
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid == descendants->leader && !descendants->exited) {
            descendants->exited = true;
            descendants->status =
                (uint32_t)(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
        }
    }
    descendants->all_gone = pid < 0;
}

/* A process may fork while we look, so this goes round until none is left. The program's group
 * dies in one stroke, which no fork can outrun; the others are all stopped before any is killed,
 * or they would fork into the room that the dead ones leave. */
void descendants_kill(struct descendants *descendants) {
    int64_t deadline_ms = clock_now_ms() + KILL_WAIT_MS;

    if (!descendants->all_gone) {
        kill(-descendants->leader, SIGKILL);
    }
    while (!descendants->all_gone && clock_now_ms() < deadline_ms) {
        SCOPED(family) struct family family = find_family();
        signal_family(&family, SIGSTOP);
        signal_family(&family, SIGKILL);
        poll(&(struct pollfd){descendants->signals, POLLIN, 0}, 1, KILL_ROUND_MS);
        descendants_reap(descendants);
    }
    if (!descendants->exited) {
        descendants->exited = true;
        descendants->status = 128 + SIGKILL;
    }
}
