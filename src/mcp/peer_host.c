#include <sys/socket.h>

#include "base/process.h"
#include "core/fd.h"
#include "core/mem.h"
#include "mcp/peer.h"
#include "mcp/tether.h"

#define CHUNK_BYTES (64 * KIB)

/* Our ends, or the server's, each by its number there. */
struct ends {
    int fds[PROCESS_FDS];
};

#define ENDS_INIT ((struct ends){{-1, -1, -1, -1}})

struct host {
    struct peer peer;
    struct ends ends;
    pid_t tether; /* 0 once it has been waited for */
    int status;
};

static void ends_drop(struct ends *ends) {
    for (size_t i = 0; i < COUNT(ends->fds); i++) {
        fd_drop(&ends->fds[i]);
    }
}

static void host_flush(struct peer *peer) {
    int *input = &((struct host *)peer)->ends.fds[STDIN_FILENO];

    if (peer->outgoing.len > 0 && *input >= 0) {
        ssize_t put = write(*input, peer->outgoing.ptr, peer->outgoing.len);
        if (put >= 0) {
            buf_consume(&peer->outgoing, (size_t)put);
        } else if (errno != EAGAIN && errno != EINTR) {
            fd_drop(input);
        }
    }
}

static void reap(struct peer *peer) {
    struct host *host = (struct host *)peer;

    ends_drop(&host->ends);
    if (host->tether) {
        host->status = process_wait(host->tether);
        host->tether = 0;
    }
}

static void read_output(struct host *host, int which) {
    SCOPED(buf) struct buf chunk = BUF_INIT(CHUNK_BYTES);

    ssize_t got = fd_read(host->ends.fds[which], &chunk, chunk.max);
    if (got > 0) {
        peer_hear(&host->peer, which == STDERR_FILENO, buf_span(&chunk));
    } else if (got != -EAGAIN) {
        fd_drop(&host->ends.fds[which]);
    }
}

/* The tether holds both outputs, so they close only once it has exited. */
static int host_wait(struct peer *peer, struct vigil *vigil, int64_t deadline_ms,
                     const struct cancel *cancel, struct err *e) {
    struct host *host = (struct host *)peer;
    const int *fds = host->ends.fds;
    struct pollfd polled[] = {
        {peer->outgoing.len > 0 ? fds[STDIN_FILENO] : -1, POLLOUT, 0},
        {fds[STDOUT_FILENO], POLLIN, 0},
        {fds[STDERR_FILENO], POLLIN, 0},
    };

    (void)vigil;
    if (fds[STDOUT_FILENO] < 0 && fds[STDERR_FILENO] < 0) {
        reap(peer);
        return err_set(e, -EPIPE, "it has exited with status %d", host->status);
    }
    int r = cancel_poll(cancel, polled, COUNT(polled), deadline_ms, e);
    for (int which = STDOUT_FILENO; r > 0 && which <= STDERR_FILENO; which++) {
        if (polled[which].revents) {
            read_output(host, which);
        }
    }
    return r;
}

static void host_close(struct peer *peer) {
    struct host *host = (struct host *)peer;

    fd_drop(&host->ends.fds[STDIN_FILENO]);
    fd_drop(&host->ends.fds[TETHER_LEASE_FD]);
}

/* The outputs stay open until the end, or a last line of its log would kill it with SIGPIPE. */
static void host_free(struct peer *peer) {
    int64_t deadline_ms = clock_deadline_ms((int64_t)3 * TETHER_GRACE_MS);

    while (clock_now_ms() < deadline_ms &&
           host_wait(peer, NULL, deadline_ms, NULL, &(struct err){0}) > 0) {
        buf_clear(&peer->reader.pending);
    }
    reap(peer);
}

static int open_ends(struct ends *ours, struct ends *theirs, struct err *e) {
    for (int which = 0; which < PROCESS_FDS; which++) {
        int pair[2];
        if ((which == TETHER_LEASE_FD ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair)
                                      : pipe2(pair, O_CLOEXEC)) < 0) {
            return err_sys(e, "make a pipe");
        }
        ours->fds[which] = pair[which == STDIN_FILENO];
        theirs->fds[which] = pair[which != STDIN_FILENO];
        fd_set_nonblocking(ours->fds[which]);
    }
    return 0;
}

int peer_start_on_host(const struct strv *argv, const struct strv *env, struct peer **out,
                       struct err *e) {
    static const struct peer_ops ops = {host_flush, host_wait, host_close, host_free};
    SCOPED(ends) struct ends ours = ENDS_INIT;
    SCOPED(ends) struct ends theirs = ENDS_INIT;
    SCOPED(strv) struct strv words = {0};
    pid_t tether;

    strv_add(&words, "hutch");
    strv_add(&words, TETHER_COMMAND);
    strv_add_all(&words, argv);
    if (open_ends(&ours, &theirs, e) < 0) {
        return e->code;
    }
    struct process process = {"/proc/self/exe", words.items, .new_session = true,
                              .env = env->items ? env->items : (char *[]){NULL}};
    memcpy(process.fds, theirs.fds, sizeof process.fds);
    if (process_start(&process, &tether, e) < 0) {
        return e->code;
    }
    struct host *host = xcalloc(1, sizeof *host);
    *host = (struct host){PEER_INIT(&ops), ours, tether};
    ours = ENDS_INIT;
    *out = &host->peer;
    return 0;
}
