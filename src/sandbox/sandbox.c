#include "sandbox/sandbox.h"

#include <pthread.h>
#include <sys/socket.h>

#include "base/process.h"
#include "base/socket.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "wire/channel.h"

#define LAST_WORD_PATIENCE_MS 60000

static int start_keeper(struct sandbox *sandbox, struct err *e) {
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0) {
        return err_sys(e, "make a socket pair");
    }
    sandbox->lease = pair[0];
    SCOPED(fd) int theirs = pair[1];
    struct process keeper = {
        .program = "/proc/self/exe",
        .argv = (char *[]){"hutch", SANDBOX_KEEPER_COMMAND, NULL},
        .fds = {-1, -1, -1, [SANDBOX_LEASE_FD] = theirs},
        .new_session = true,
    };
    return process_start(&keeper, &sandbox->keeper, e);
}

static int keeper_died(struct err *e) {
    return err_set(e, SANDBOX_LOST, "the sandbox is gone: its keeper was killed");
}

static int take_greeting(struct sandbox *sandbox, struct span body, struct err *e) {
    buf_add(&sandbox->greeting, body);
    struct codec *c = DECODE_FROM(buf_span(&sandbox->greeting));

    if (!started_code(c, &sandbox->started) || !guest_info_code(c, &sandbox->guest) ||
        sandbox->guest.version != WIRE_VERSION || *sandbox->guest.workspace != '/' ||
        strlen(sandbox->guest.workspace) >= PATH_MAX) {
        return err_set(e, -EPROTO, "the sandbox's greeting was malformed");
    }
    return 0;
}

void sandbox_notify(const struct sandbox *sandbox, struct span body) {
    static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
    struct notice notice;

    if (sandbox && notice_code(DECODE_FROM(body), &notice)) {
        pthread_mutex_lock(&one_at_a_time);
        sandbox->notifier.notify(sandbox->notifier.context, &notice);
        pthread_mutex_unlock(&one_at_a_time);
    }
}

static bool take_network(struct sandbox *sandbox, struct span body) {
    return sandbox->network_bytes.len == 0 && buf_add(&sandbox->network_bytes, body) &&
           gate_spec_code(DECODE_FROM(buf_span(&sandbox->network_bytes)), &sandbox->network);
}

static int await_greeting(struct sandbox *sandbox, struct channel *lease,
                          const struct cancel *cancel, struct err *e) {
    for (;;) {
        struct frame frame;

        int r = channel_next(lease, &frame);
        if (r == -EAGAIN) {
            if (cancel_poll(cancel, &(struct pollfd){lease->fd, POLLIN, 0}, 1, CLOCK_NEVER, e) <
                0) {
                return e->code;
            }
            r = channel_fill(lease);
        } else if (r == 0 && frame.type == FRAME_HELLO) {
            return take_greeting(sandbox, frame.body, e);
        } else if (r == 0 && frame.type == FRAME_END && ending_decode(frame.body, e) < 0) {
            bool is_telling = e->code == MOUNT_UNSEEN || e->code == RUNTIME_MISUSED;
            return sandbox->is_joined || is_telling ? e->code : (e->code = SANDBOX_LOST);
        } else if (r == 0 && frame.type == FRAME_GATE && !take_network(sandbox, frame.body)) {
            return err_set(e, -EPROTO, "the keeper's greeting was malformed");
        } else if (r == 0 && frame.type == FRAME_NOTICE) {
            sandbox_notify(sandbox, frame.body);
        }
        if (r < 0) {
            return sandbox->is_joined ? err_set(e, LEASE_NOT_NOW, "its keeper hung up")
                                      : keeper_died(e);
        }
    }
}

static struct sandbox *sandbox_new(const struct notifier *notifier) {
    struct sandbox *sandbox = xcalloc(1, sizeof *sandbox);

    sandbox->greeting = sandbox->network_bytes = BUF_INIT(FRAME_BODY_MAX);
    sandbox->notifier = *notifier;
    sandbox->lease = -1;
    return sandbox;
}

static int exchange_greetings(struct sandbox *sandbox, struct span hello,
                              const struct cancel *cancel, struct err *e) {
    struct channel lease = CHANNEL_INIT(sandbox->lease);

    channel_send(&lease, FRAME_HELLO, hello);
    int r = await_greeting(sandbox, &lease, cancel, e);
    fd_take(&lease.fd); /* the sandbox keeps it */
    channel_drop(&lease);
    return r;
}

static int refuse_options(struct err *e) {
    return err_set(e, -E2BIG, "the sandbox's options take more than %zu KiB", FRAME_BODY_MAX / KIB);
}

int sandbox_start(const struct spec *spec, const struct notifier *notifier,
                  const struct cancel *cancel, struct sandbox **out, struct err *e) {
    SCOPED(sandbox) struct sandbox *sandbox = sandbox_new(notifier);
    SCOPED(buf) struct buf hello = BUF_INIT(FRAME_BODY_MAX);
    struct spec versioned = *spec;

    versioned.version = WIRE_VERSION;
    if (!spec_code(ENCODE_TO(&hello), &versioned)) {
        return refuse_options(e);
    }
    if (start_keeper(sandbox, e) < 0 ||
        exchange_greetings(sandbox, buf_span(&hello), cancel, e) < 0) {
        return e->code;
    }
    *out = mem_take(&sandbox);
    return 0;
}

int sandbox_join(const char *socket_path, const struct wish *wish, const struct notifier *notifier,
                 const struct cancel *cancel, struct sandbox **out, struct err *e) {
    SCOPED(sandbox) struct sandbox *sandbox = sandbox_new(notifier);
    SCOPED(buf) struct buf hello = BUF_INIT(FRAME_BODY_MAX);

    if (!joining_code(ENCODE_TO(&hello), &(struct joining){LEASE_DIALECT, *wish})) {
        return refuse_options(e);
    }
    sandbox->is_joined = true;
    sandbox->lease = socket_connect_unix(socket_path, e);
    if (sandbox->lease == -ECONNREFUSED) {
        return e->code = LEASE_NOT_NOW;
    }
    if (sandbox->lease < 0 || exchange_greetings(sandbox, buf_span(&hello), cancel, e) < 0) {
        return e->code;
    }
    *out = mem_take(&sandbox);
    return 0;
}

char *sandbox_own_path(const struct sandbox *sandbox, const char *path) {
    const char *rest = path_within(path, GUEST_FOLDER);

    return rest ? xasprintf("%s%s", sandbox->guest.folder, rest) : xstrdup(path);
}

/* A keeper that has gone is noticed by whatever comes next. */
void sandbox_tell_keeper(const struct sandbox *sandbox, enum lease_verb verb) {
    SCOPED(buf) struct buf body = BUF_INIT(sizeof(uint32_t));
    struct channel lease = CHANNEL_INIT(sandbox->lease);

    codec_u32(ENCODE_TO(&body), &(uint32_t){verb});
    channel_send(&lease, FRAME_CONTROL, buf_span(&body));
    fd_take(&lease.fd);
    channel_drop(&lease);
}

int sandbox_leave_running(struct sandbox *sandbox, struct err *e) {
    sandbox_tell_keeper(sandbox, LEASE_STAY);
    sandbox_end(sandbox);
    return sandbox->goes_on ? 0 : err_set(e, SANDBOX_LOST, "the sandbox stopped at once");
}

static void hear_out(struct sandbox *sandbox, struct channel *lease) {
    struct frame frame;

    shutdown(lease->fd, SHUT_WR);
    while (channel_fill(lease) == 0) {
        while (channel_next(lease, &frame) == 0) {
            if (frame.type == FRAME_NOTICE) {
                sandbox_notify(sandbox, frame.body);
            } else if (frame.type == FRAME_GATE) {
                gate_pass_record(&sandbox->observer, frame.body);
            }
            sandbox->goes_on |= frame.type == FRAME_CLOSE;
        }
    }
}

void sandbox_end(struct sandbox *sandbox) {
    if (!sandbox || sandbox->lease < 0) {
        return;
    }
    struct channel lease = CHANNEL_INIT(fd_take(&sandbox->lease));
    if (sandbox->started.id) {
        hear_out(sandbox, &lease);
    }
    channel_drop(&lease);
    if (sandbox->keeper > 0 && !sandbox->goes_on) {
        process_wait(sandbox->keeper);
    }
}

void sandbox_stop(struct sandbox *sandbox) {
    if (!sandbox) {
        return;
    }
    sandbox_end(sandbox);
    strv_drop(&sandbox->guest.env);
    strv_drop(&sandbox->network.rules);
    buf_drop(&sandbox->greeting);
    buf_drop(&sandbox->network_bytes);
    free(sandbox);
}

/* The keeper's last word is only peeked at, so every thread that asks gets it. */
int sandbox_explain_loss(const struct sandbox *sandbox, struct err *e) {
    char bytes[FRAME_HEADER_SIZE + ENDING_MAX];
    struct frame frame;

    if (!sandbox || sandbox->lease < 0) {
        return err_set(e, SANDBOX_LOST, "the sandbox is gone");
    }
    cancel_poll(NULL, &(struct pollfd){sandbox->lease, POLLIN, 0}, 1,
                clock_now_ms() + LAST_WORD_PATIENCE_MS, e);
    ssize_t got = recv(sandbox->lease, bytes, sizeof bytes, MSG_PEEK | MSG_DONTWAIT);
    if (got > 0 && frame_parse((struct span){bytes, (size_t)got}, &frame) == 0 &&
        ending_decode(frame.body, e) < 0) {
        return e->code = SANDBOX_LOST;
    }
    return keeper_died(e);
}
