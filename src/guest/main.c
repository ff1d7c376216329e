/*
 * The guest: process 1 of every sandbox, with the host on its standard input and output.
 *
 * It is static and asks nothing of the image. When the stream ends it exits, and the kernel then
 * ends every other process in the sandbox: that is why a killed host leaves nothing running.
 * In a place that is someone else's it is a lodger instead, and must see to that itself.
 */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "core/fd.h"
#include "guest/lodger.h"
#include "guest/pod.h"
#include "guest/relay.h"
#include "guest/sudo.h"

/* An engine stops a container with SIGTERM. A sender outside the sandbox has no pid in here. */
static void exit_if_from_outside(int number, siginfo_t *info, void *context) {
    (void)context;
    if (info->si_pid == 0 && info->si_code == SI_USER) {
        _exit(128 + number);
    }
}

static int become_init(struct err *e) {
    struct sigaction on_term = {.sa_sigaction = exit_if_from_outside, .sa_flags = SA_SIGINFO};

    if (getpid() != 1) {
        return err_set(e, -EPERM, "this program runs only as process 1 of a hutch sandbox");
    }
    umask(022);
    sigaction(SIGTERM, &on_term, NULL);
    return 0;
}

static int become_relay(struct err *e) {
    sigset_t none;

    /* Commands may share our uid, but must not trace us or open our stream through /proc. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0) {
        return err_sys(e, "protect process 1");
    }
    prctl(PR_SET_NAME, GUEST_NAME);
    signal(SIGCHLD, SIG_IGN); /* the kernel reaps for us, orphans included */
    signal(SIGPIPE, SIG_IGN);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    fd_close_from(STDERR_FILENO + 1);
    return 0;
}

/* The keeper's byte shows that it is at the other end, and not only some engine's relay. */
static int try_bypass(struct err *e) {
    static const struct sockaddr_un address = {AF_UNIX, GUEST_BYPASS};
    SCOPED(fd) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    char byte;

    if (connect(fd, (const struct sockaddr *)&address, sizeof address) < 0 ||
        read(fd, &byte, 1) != 1) {
        return write(STDOUT_FILENO, "", 1) == 1 ? 0 : err_sys(e, "decline the bypass");
    }
    return dup2(fd, STDIN_FILENO) < 0 || dup2(fd, STDOUT_FILENO) < 0 ? err_sys(e, "take the bypass")
                                                                     : 0;
}

static int settle(char **arguments, struct lodging *lodging, struct err *e) {
    const char *command = *arguments ? *arguments : "";

    if (strcmp(command, LODGER_COMMAND) == 0) {
        return lodger_move_in(arguments + 1, lodging, e);
    }
    if (strcmp(command, TETHER_COMMAND) == 0) {
        return pod_tether(e);
    }
    if (become_init(e) < 0) {
        return e->code;
    }
    if (strcmp(command, BYPASS_COMMAND) == 0) {
        return try_bypass(e);
    }
    return strcmp(command, POD_COMMAND) == 0 ? pod_take_over(arguments + 1, e) : 0;
}

int main(int argc, char **argv) {
    struct lodging lodging = {0};
    struct err e;

    if (argc > 0 && (strcmp(*argv, "sudo") == 0 || span_ends(span_of(*argv), "/sudo"))) {
        return sudo_main(argv);
    }
    if (settle(argv + (argc > 0), &lodging, &e) < 0 || become_relay(&e) < 0 ||
        relay_run(lodging, &e) < 0) {
        fprintf(stderr, "%s\n", e.msg);
        return 1;
    }
    return 0;
}
