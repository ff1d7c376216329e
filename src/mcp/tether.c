#include "mcp/tether.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/cancel.h"
#include "base/process.h"
#include "base/signals.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"

#define CANNOT_RUN 127

struct tether {
    pid_t server;
    int exits; /* readable after SIGCHLD */
};

/* The server stays a zombie, so that the number of its process group cannot pass to another. */
static bool has_exited(const struct tether *tether) {
    siginfo_t info = {0};

    signals_take(tether->exits);
    while (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0) {
        if (info.si_pid == tether->server) {
            return true;
        }
        process_wait(info.si_pid);
        info.si_pid = 0;
    }
    return false;
}

static bool await_exit(const struct tether *tether, const struct cancel *cancel, int lease) {
    struct pollfd polled[] = {{tether->exits, POLLIN, 0}, {lease, POLLIN, 0}};

    while (!has_exited(tether)) {
        if (cancel_poll(cancel, polled, COUNT(polled), CLOCK_NEVER, &(struct err){0}) < 0 ||
            polled[1].revents) {
            return false;
        }
    }
    return true;
}

static bool exits_in_time(const struct tether *tether) {
    return await_exit(tether, &(struct cancel){-1, clock_deadline_ms(TETHER_GRACE_MS)}, -1);
}

/* Whatever left the server's process group becomes our child when its parent dies. */
static bool kill_children(void) {
    SCOPED(mem) char *path = xasprintf("/proc/self/task/%d/children", getpid());
    SCOPED(buf) struct buf list = BUF_INIT(MIB);
    bool killed = false;
    uint64_t pid;

    file_read(AT_FDCWD, path, &list, &(struct err){0});
    for (struct span rest = buf_span(&list), word; span_split(&rest, ' ', &word);) {
        if (span_number(word, 10, &pid) && kill((pid_t)pid, SIGKILL) == 0) {
            process_wait((pid_t)pid);
            killed = true;
        }
    }
    return killed;
}

int tether_main(char *const argv[]) {
    struct process server = {argv[0], argv, {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, -1}, true};
    struct tether tether = {.exits = signals_watch(SIGCHLD)};
    struct cancel endings = {signals_watch_endings(), CLOCK_NEVER};
    struct err e;

    int r = prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || chdir("/") < 0
                ? err_sys(&e, "prepare for %s", argv[0])
                : process_start(&server, &tether.server, &e);
    if (r < 0) {
        dprintf(STDERR_FILENO, "%s\n", e.msg);
        return CANNOT_RUN;
    }
    close(STDIN_FILENO);
    if (!await_exit(&tether, &endings, TETHER_LEASE_FD) && !exits_in_time(&tether)) {
        kill(-tether.server, SIGTERM);
        exits_in_time(&tether);
    }
    kill(-tether.server, SIGKILL);
    int status = process_wait(tether.server);
    while (kill_children()) {
    }
    return status;
}
