#include "guest/worker.h"

#include "core/fd.h"
#include "guest/account.h"
#include "guest/call.h"
#include "guest/operations.h"
#include "guest/quota.h"

enum {
    ONLY_READS = 1,
    REPEATS = 2, /* it frees all that it takes, and changes nothing about its process */
};

static const struct {
    int (*serve)(struct call *call, struct codec *request, struct err *e);
    unsigned traits;
} operations[OPERATION_LIMIT] = {
    [OPERATION_EXEC] = {serve_exec, REPEATS},
    [OPERATION_PROGRAM] = {serve_exec},
    [OPERATION_READ] = {serve_read, ONLY_READS | REPEATS},
    [OPERATION_WRITE] = {serve_write, REPEATS},
    [OPERATION_EDIT] = {serve_edit, REPEATS},
    [OPERATION_LIST] = {serve_list, ONLY_READS},
    [OPERATION_GLOB] = {serve_glob, ONLY_READS},
    [OPERATION_GREP] = {serve_grep, ONLY_READS},
    [OPERATION_PUT] = {serve_put},
    [OPERATION_GET] = {serve_get, ONLY_READS},
    [OPERATION_SCAN] = {serve_scan, ONLY_READS},
    [OPERATION_COMPLETE] = {serve_complete, ONLY_READS},
    [OPERATION_STAT] = {serve_stat, ONLY_READS | REPEATS},
    [OPERATION_RESOLVE] = {serve_resolve, ONLY_READS | REPEATS},
    [OPERATION_MKDIR] = {serve_mkdir, REPEATS},
    [OPERATION_REMOVE] = {serve_remove, REPEATS},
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
    quota_forget_descriptors();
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
    unsigned traits = operations[opening->operation].traits;
    sigset_t abandoned;

    sigemptyset(&abandoned);
    sigaddset(&abandoned, WORKER_ABANDONED);
    sigprocmask(traits & ONLY_READS ? SIG_UNBLOCK : SIG_BLOCK, &abandoned, NULL);
    call->leaves_worker_free = (traits & REPEATS) && !*opening->user;
    if (call_read_exactly(call, opening->request_size, &request, e) < 0) {
        return e->code;
    }
    return operations[opening->operation].serve(call, DECODE_FROM(buf_span(&request)), e);
}

static int become_user(struct call *call, bool is_fresh, struct err *e) {
    const struct place *place = call->place;
    const char *asked = call->opening.user;

    call->user = place->user;
    if (place->lodging.folder) {
        return *asked ? err_set(e, -ENOTSUP, "in an external place, only --connect picks the user")
                      : 0;
    }
    if (!is_fresh) {
        assert(!*asked);
        return 0;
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
    for (bool is_fresh = true; call.channel.fd >= 0; is_fresh = false) {
        while (!call.opened) {
            if (call_receive(&call, &e) < 0) {
                _exit(0);
            }
        }
        call_end(&call, become_user(&call, is_fresh, &e) < 0 || serve(&call, &e) < 0 ? &e : NULL);
        call_reset(&call);
    }
    _exit(0);
}
