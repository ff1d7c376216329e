#include "keeper/leases.h"

#include <sys/socket.h>

#include "core/fd.h"
#include "core/mem.h"
#include "runtime/lease.h"

/* A client that is suspended must not hold up the others for long. */
#define SEND_PATIENCE_S 2

static void lease_free(struct lease *lease) {
    channel_drop(&lease->channel);
    free(lease);
}

void leases_drop(struct leases *leases) {
    for (struct lease *lease = LIST_FIRST(&leases->all), *next; lease; lease = next) {
        next = LIST_NEXT(lease, siblings);
        lease_free(lease);
    }
    buf_drop(&leases->greeting);
}

static struct lease *add(struct leases *leases, int fd) {
    struct lease *lease = xcalloc(1, sizeof *lease);

    lease->channel = CHANNEL_INIT(fd);
    lease->leases = leases;
    LIST_INSERT_HEAD(&leases->all, lease, siblings);
    return lease;
}

struct channel *leases_add_first(struct leases *leases, int fd) {
    return &add(leases, fd)->channel;
}

static void on_closed(uv_handle_t *poll) {
    lease_free(poll->data);
}

static void see_off(struct lease *lease) {
    struct lookout *lookout = lease->leases->lookout;
    SCOPED(buf) struct buf body = BUF_INIT(FRAME_BODY_MAX);

    lookout_look(lookout);
    while (lookout_next_notice(lookout, &body)) {
        channel_send(&lease->channel, FRAME_NOTICE, buf_span(&body));
    }
    channel_send(&lease->channel, FRAME_CLOSE, span_of(""));
    LIST_REMOVE(lease, siblings);
    uv_close((uv_handle_t *)&lease->poll, on_closed);
}

static void end_for_all(struct leases *leases) {
    SCOPED(buf) struct buf body = BUF_INIT(ENDING_MAX);

    ending_encode(&body, &(struct err){-ESHUTDOWN, "the sandbox is gone: a client destroyed it"});
    leases_send(leases, FRAME_END, buf_span(&body));
    leases->on_deserted(leases->context);
}

static void on_readable(uv_poll_t *poll, int status, int events) {
    struct lease *lease = poll->data;
    struct leases *leases = lease->leases;
    struct frame frame;
    uint32_t verb = 0;
    bool ends = false;

    (void)events;
    int r = channel_fill(&lease->channel);
    while (r == 0 && (r = channel_next(&lease->channel, &frame)) == 0) {
        if (frame.type == FRAME_CONTROL && codec_u32(DECODE_FROM(frame.body), &verb)) {
            leases->admits |= verb == LEASE_ADMIT;
            leases->stays |= verb == LEASE_STAY;
            ends |= verb == LEASE_END;
        }
    }
    if (ends) {
        end_for_all(leases);
        return;
    }
    if (r == -EAGAIN && status == 0) {
        return;
    }
    bool is_last = lease == LIST_FIRST(&leases->all) && !LIST_NEXT(lease, siblings);
    if (is_last && !leases->stays) {
        leases->on_deserted(leases->context);
    } else {
        see_off(lease);
    }
}

static void watch(struct lease *lease) {
    int fd = lease->channel.fd;

    if (uv_poll_init(lease->leases->loop, &lease->poll, fd) < 0) {
        abort(); /* a socket can always be polled */
    }
    lease->poll.data = lease;
    uv_poll_start(&lease->poll, UV_READABLE, on_readable);
    fcntl(fd, F_SETFL, 0); /* libuv made it non-blocking */
}

void leases_start(struct leases *leases, uv_loop_t *loop, void (*on_deserted)(void *context),
                  void *context) {
    leases->loop = loop;
    leases->on_deserted = on_deserted;
    leases->context = context;
    watch(LIST_FIRST(&leases->all));
}

void leases_stop(struct leases *leases) {
    struct lease *lease;

    LIST_FOREACH(lease, &leases->all, siblings) {
        uv_close((uv_handle_t *)&lease->poll, NULL);
    }
}

void leases_send(struct leases *leases, enum frame_type type, struct span body) {
    struct lease *lease;

    LIST_FOREACH(lease, &leases->all, siblings) {
        channel_send(&lease->channel, type, body);
    }
}

void leases_greet(struct leases *leases, struct span greeting) {
    leases->greeting = BUF_INIT(FRAME_BODY_MAX);
    buf_add(&leases->greeting, greeting);
    leases_send(leases, FRAME_HELLO, greeting);
}

static void joining_drop(struct joining *joining) {
    strv_drop(&joining->wish.gate.rules);
}

/* Gives the network as the joiner is to see it. */
static int examine(const struct leases *leases, struct span body, struct buf *network,
                   struct err *e) {
    SCOPED(joining) struct joining joining = {0};
    SCOPED(strv) struct strv rules = {0};
    struct gate_spec running = *leases->network;

    if (!joining_code(DECODE_FROM(body), &joining) || strcmp(joining.dialect, LEASE_DIALECT) != 0) {
        return err_set(e, LEASE_FOREIGN, "it is running under " LEASE_DIALECT ", and this is %.80s",
                       joining.dialect);
    }
    if (!leases->admits) {
        return err_set(e, LEASE_NOT_NOW, "it is still being set up");
    }
    strv_add_all(&rules, &running.rules);
    strv_add_all(&rules, leases->added_rules);
    running.rules = rules;
    if (accord_check(&running, &joining.wish, e) < 0) {
        return err_set(e, e->code, "it is running %s", e->msg);
    }
    running = accord_conceal(&running);
    return gate_spec_code(ENCODE_TO(network), &running)
               ? 0
               : err_set(e, -E2BIG, "its network has too many rules to be told");
}

void leases_join(struct leases *leases, int fd, struct span body) {
    SCOPED(buf) struct buf network = BUF_INIT(FRAME_BODY_MAX);
    struct err e;

    if (examine(leases, body, &network, &e) < 0) {
        SCOPED(channel) struct channel refused = CHANNEL_INIT(fd);
        channel_end(&refused, &e);
        return;
    }
    struct lease *lease = add(leases, fd);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){SEND_PATIENCE_S},
               sizeof(struct timeval));
    watch(lease);
    channel_send(&lease->channel, FRAME_GATE, buf_span(&network));
    channel_send(&lease->channel, FRAME_HELLO, buf_span(&leases->greeting));
}
