#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "core/clock.h"
#include "core/fd.h"
#include "core/file.h"
#include "guest/bounds.h"
#include "guest/child.h"
#include "guest/descendants.h"
#include "guest/quota.h"
#include "guest/stdio_passing.h"
#include "guest/sudo.h"
#include "guest/worker.h"

#define APT_SETTINGS "/etc/apt/apt.conf.d/99hutch"
#define USUAL_PLACE "/usr/local/bin/sudo" /* for scripts that set a PATH of their own */

/* A kept container still has the last one, or whatever was put in its place. */
static bool place_shim(void) {
    unlink(SUDO_FOLDER);
    unlink(SUDO_FOLDER "/sudo");
    return (mkdir(SUDO_FOLDER, 0755) == 0 || errno == EEXIST) && chmod(SUDO_FOLDER, 0755) == 0 &&
           symlink("../" GUEST_NAME, SUDO_FOLDER "/sudo") == 0;
}

int sudo_install(const struct guest_setup *setup, const struct identity *user, struct err *e) {
    SCOPED(fd) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_un address = {AF_UNIX, SUDO_SOCKET};
    struct err ignored;

    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        chmod(SUDO_SOCKET, 0600) < 0 || chown(SUDO_SOCKET, user->uid, user->gid) < 0 ||
        listen(fd, SOMAXCONN) < 0 || !place_shim()) {
        return err_sys(e, "set up sudo");
    }
    if (bounds_may_replace(setup, USUAL_PLACE)) {
        symlink(SUDO_FOLDER "/sudo", USUAL_PLACE);
    }
    /* apt downloads as a user of its own, whom our root cannot become. */
    if (bounds_may_replace(setup, APT_SETTINGS)) {
        file_write(AT_FDCWD, APT_SETTINGS, O_CREAT | O_EXCL,
                   span_of("APT::Sandbox::User \"root\";\n"), &ignored);
    }
    return fd_take(&fd);
}

/* Takes on the shim's stdio and directory, and reads its request. */
static bool receive(struct buf *bytes) {
    SCOPED(fd) int cwd = -1;
    size_t size = 0;

    bool ok = stdio_receive(WORKER_FD, &size, sizeof size, &cwd) && fchdir(cwd) == 0;
    while (ok && bytes->len < size) {
        ok = fd_read(WORKER_FD, bytes, size - bytes->len) > 0;
    }
    return ok;
}

/* The shim is the one that a timeout finds, so the command must not outlive it. */
static unsigned char supervise(struct descendants *descendants, struct quota *quota) {
    unsigned char number;

    while (!descendants->exited) {
        struct pollfd polled[] = {{descendants->signals, POLLIN, 0}, {WORKER_FD, POLLIN, 0}};
        poll(polled, COUNT(polled), clock_poll_timeout(quota->next_look_ms));
        if (polled[0].revents) {
            descendants_reap(descendants);
        } else if (polled[1].revents && read(WORKER_FD, &number, 1) == 1) {
            kill(-descendants->leader, number);
        } else if (polled[1].revents) {
            descendants_kill(descendants);
        }
        quota_watch(quota, descendants);
    }
    quota_settle(quota, descendants);
    /* With no counter, the call's own worker may not have looked while the sandbox was full. */
    if (quota->out_of_pids && quota->refused_forks < 0) {
        SCOPED(buf) struct buf cause = BUF_INIT(KIB);
        quota_explain(quota, descendants->status != 0, &cause);
        fprintf(stderr, "sudo: %s\n", buf_text(&cause));
    }
    return (unsigned char)descendants->status;
}

/* What the command left in the background is below no call, so only we can tell if it is a hog. */
static void outlive_command(struct descendants *descendants, struct quota *quota) {
    for (int fd = STDIN_FILENO; fd <= WORKER_FD; fd++) {
        close(fd);
    }
    chdir("/");
    while (!descendants->all_gone) {
        poll(&(struct pollfd){descendants->signals, POLLIN, 0}, 1,
             clock_poll_timeout(quota->next_look_ms));
        descendants_reap(descendants);
        quota_watch(quota, descendants);
    }
}

/* The shim takes an end with no answer for a failure. */
static void serve(const struct place *place) {
    struct quota quota = quota_begin();
    SCOPED(buf) struct buf bytes = BUF_INIT(WIRE_MESSAGE_MAX);
    struct identity root = place->user;
    struct sudo_request request = {0};
    struct descendants descendants;
    struct err e;

    root.plays_root = true;
    if (!receive(&bytes) || !sudo_request_code(DECODE_FROM(buf_span(&bytes)), &request) ||
        request.argv.count == 0) {
        return;
    }
    umask(request.umask);
    if (identity_assume(&root, &e) < 0 || descendants_watch(&descendants, &e) < 0 ||
        child_launch(&descendants.leader, request.argv.items, &request.env, NULL, &e) < 0) {
        fprintf(stderr, "sudo: %s\n", e.msg);
        write(WORKER_FD, &(unsigned char){1}, 1);
        return;
    }
    write(WORKER_FD, &(unsigned char){supervise(&descendants, &quota)}, 1);
    outlive_command(&descendants, &quota);
}

void sudo_accept(int listener, const struct place *place) {
    SCOPED(fd) int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

    if (fd >= 0 && expendable_fork(&place->expendable) == 0) {
        if (worker_isolate(fd, place)) {
            serve(place);
        }
        _exit(0);
    }
}
