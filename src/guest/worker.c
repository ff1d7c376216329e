#include "guest/worker.h"

#include "core/fd.h"
#include "guest/account.h"
#include "guest/call.h"
#include "guest/operations.h"

static const struct {
    int (*serve)(struct call *call, struct codec *request, struct err *e);
    bool only_reads;
} operations[OPERATION_LIMIT] = {
    [OPERATION_EXEC] = {serve_exec, false},   [OPERATION_READ] = {serve_read, true},
    [OPERATION_WRITE] = {serve_write, false}, [OPERATION_EDIT] = {serve_edit, false},
    [OPERATION_LIST] = {serve_list, true},    [OPERATION_GLOB] = {serve_glob, true},
    [OPERATION_GREP] = {serve_grep, true},    [OPERATION_PROGRAM] = {serve_exec, false},
    [OPERATION_PUT] = {serve_put, false},     [OPERATION_GET] = {serve_get, true},
    [OPERATION_SCAN] = {serve_scan, true},    [OPERATION_COMPLETE] = {serve_complete, true},
    [OPERATION_STAT] = {serve_stat, true},    [OPERATION_RESOLVE] = {serve_resolve, true},
    [OPERATION_MKDIR] = {serve_mkdir, false}, [OPERATION_REMOVE] = {serve_remove, false},
};

bool worker_isolate(int fd, const struct place *place) {
    sigset_t all;

    sigfillset(&all); /* a command's `pkill` or `kill $PPID` is not meant for us */
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    if (fd != WORKER_FD && dup3(fd, WORKER_FD, O_CLOEXEC) < 0) {
        return false;
    }
    fd_close_from(WORKER_FD + 1);
    setrlimit(RLIMIT_NOFILE, &place->descriptors);
    SCOPED(fd) int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    return dup2(null, STDIN_FILENO) >= 0 && dup2(null, STDOUT_FILENO) >= 0 &&
           dup2(null, STDERR_FILENO) >= 0;
}

static int serve(struct call *call, struct err *e) {
    SCOPED(buf) struct buf request = BUF_INIT(WIRE_MESSAGE_MAX);
    const struct opening *opening = &call->opening;

    if (opening->operation >= OPERATION_LIMIT || !operations[opening->operation].serve) {
        return err_set(e, -ENOSYS, "the sandbox does not know operation %u", opening->operation);
    }
    if (operations[opening->operation].only_reads) {
        sigset_t abandoned;
        sigemptyset(&abandoned);
        sigaddset(&abandoned, WORKER_ABANDONED);
        sigprocmask(SIG_UNBLOCK, &abandoned, NULL);
    }
    if (call_read_exactly(call, opening->request_size, &request, e) < 0) {
        return e->code;
    }
    return operations[opening->operation].serve(call, DECODE_FROM(buf_span(&request)), e);
}

static int become_user(struct call *call, struct err *e) {
    const struct place *place = call->place;
    const char *asked = call->opening.user;

    call->user = place->user;
    if (place->lodging.folder) {
        return *asked ? err_set(e, -ENOTSUP, "in an external place, only --connect picks the user")
                      : 0;
    }
    if (*asked && account_switch(asked, &call->user, e) < 0) {
        return e->code;
    }
    return identity_assume(&call->user, e);
}

void worker_main(int fd, const struct place *place) {
    struct call call = CALL_INIT(WORKER_FD, place);
    struct err e;

    if (!worker_isolate(fd, place)) {
        _exit(1);
    }
    while (!call.opened) {
        if (call_receive(&call, &e) < 0) {
            _exit(0);
        }
    }
    call_end(&call, become_user(&call, &e) < 0 || serve(&call, &e) < 0 ? &e : NULL);
    _exit(0);
}
