#include "guest/pod.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "core/clock.h"
#include "core/fd.h"
#include "core/mem.h"
#include "guest/stdio_passing.h"
#include "wire/message.h"

#define MEETING_PLACE GUEST_SCRATCH "/tether"
#define PATIENCE_MS 20000
#define KNOCK_MS 20

static const struct sockaddr_un meeting_place = {AF_UNIX, MEETING_PLACE};

/* Process 1 is deaf to the signal until its shell has set the trap, and again once it is the guest.
 */
static int summon(int listener, struct err *e) {
    for (int64_t deadline_ms = clock_deadline_ms(PATIENCE_MS); clock_now_ms() < deadline_ms;) {
        if (kill(1, SIGUSR1) < 0) {
            return err_sys(e, "signal the pod's first process");
        }
        if (poll(&(struct pollfd){listener, POLLIN, 0}, 1, KNOCK_MS) > 0) {
            int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
            return fd < 0 ? err_sys(e, "meet the pod's first process") : fd;
        }
    }
    return err_set(e, -ETIMEDOUT, "the pod's first process did not become the guest");
}

int pod_tether(struct err *e) {
    SCOPED(fd) int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    sigset_t all;

    /* This process is under no filter of ours, so no command may trace it. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0 ||
        bind(listener, (const struct sockaddr *)&meeting_place, sizeof meeting_place) < 0 ||
        listen(listener, 1) < 0) {
        return err_sys(e, "wait for the pod's first process");
    }
    SCOPED(fd) int fd = summon(listener, e);
    if (fd < 0) {
        return fd;
    }
    unlink(MEETING_PLACE);
    if (!stdio_send(fd, span_of("!"), NULL)) {
        return err_sys(e, "hand the stream to the pod's first process");
    }
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    fd_close_from(STDIN_FILENO);
    for (;;) {
        pause();
    }
}

int pod_take_over(char **arguments, struct err *e) {
    SCOPED(fd) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    uint64_t sleeper = 0;

    if (*arguments && span_number(span_of(*arguments), 10, &sleeper) && sleeper > 1 &&
        sleeper <= INT_MAX && kill((pid_t)sleeper, SIGKILL) == 0) {
        waitpid((pid_t)sleeper, NULL, 0);
    }
    if (connect(fd, (const struct sockaddr *)&meeting_place, sizeof meeting_place) < 0 ||
        !stdio_receive(fd, &(char){0}, 1, NULL)) {
        return err_sys(e, "take over the stream");
    }
    /* The kubelet opens each volume to all. Only root can mend that, and has anyone to keep out. */
    chmod(GUEST_FOLDER, 0755);
    chmod(GUEST_SCRATCH, 01777);
    chmod(GUEST_WORKSPACE, 0755);
    chmod("/dev/shm", 01777);
    return 0;
}

void pod_forget_variables(void) {
    for (char **variable = environ; *variable;) {
        SCOPED(mem) char *name = xmemdup(*variable, strcspn(*variable, "="));
        bool is_clusters = span_starts(span_of(name), "KUBERNETES_SERVICE_") ||
                           span_starts(span_of(name), "KUBERNETES_PORT");

        variable =
            is_clusters && strchr(*variable, '=') && unsetenv(name) == 0 ? environ : variable + 1;
    }
}
