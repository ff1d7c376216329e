#include "keeper/hub.h"

#include <poll.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "core/fd.h"
#include "core/mem.h"
#include "keeper/desk.h"
#include "keeper/flow.h"
#include "keeper/link.h"

#define GREETING_PATIENCE_MS 60000
#define PATROL_MS 1000
#define BEATS_PER_LEASE 10

/* Further connections wait their turn in the listener's backlog. */
#define OPERATIONS_MAX 128

/* The gate's records are not metered, and a full log of them is the most. */
#define CLIENT_QUEUE_MAX (FRAME_WINDOW + JOURNAL_MAX * KIB)
#define GUEST_QUEUE_MAX (OPERATIONS_MAX * (FRAME_WINDOW + 16 * KIB) + 48 * MIB)

struct route {
    LIST_ENTRY(route) siblings;
    struct hub *hub;
    struct link *client;
    uint32_t channel;
    uint32_t operation;
    struct flow flow;
    struct desk desk;
};

struct hub {
    struct hub_config *config;
    uv_loop_t loop;
    uv_poll_t listener, signals;
    uv_timer_t greeting, patrol, heartbeat;
    unsigned unanswered_beats; /* counted, and not timed, since this machine may have slept */
    uv_prepare_t turn;
    struct link *guest;
    bool greeted, stopping, stream_ended, has_been_full;
    LIST_HEAD(, route) routes;
    size_t route_count;
    uint32_t last_channel;
    struct err failure;
};

static void on_connection(uv_poll_t *listener, int status, int events);
static void on_guest_frame(void *owner, struct frame *frame);

static void route_free(struct route *route) {
    route->hub->route_count--;
    LIST_REMOVE(route, siblings);
    desk_close(&route->desk);
    link_close(route->client);
    free(route);
}

/* With every handle closed, the loop returns. */
static void stop(struct hub *hub) {
    if (hub->stopping) {
        return;
    }
    hub->stopping = true;
    gate_stop(hub->config->gate);
    for (struct route *route = LIST_FIRST(&hub->routes), *next; route; route = next) {
        next = LIST_NEXT(route, siblings);
        route_free(route);
    }
    link_close(hub->guest);
    leases_stop(hub->config->leases);
    uv_close((uv_handle_t *)&hub->listener, NULL);
    uv_close((uv_handle_t *)&hub->signals, NULL);
    uv_close((uv_handle_t *)&hub->greeting, NULL);
    uv_close((uv_handle_t *)&hub->patrol, NULL);
    uv_close((uv_handle_t *)&hub->heartbeat, NULL);
    uv_close((uv_handle_t *)&hub->turn, NULL);
}

static void fail(struct hub *hub, const char *reason) {
    err_set(&hub->failure, -EPROTO, "the sandbox was destroyed, because %s", reason);
    stop(hub);
}

static struct route *find_route(const struct hub *hub, uint32_t channel) {
    struct route *route = LIST_FIRST(&hub->routes);

    while (route && route->channel != channel) {
        route = LIST_NEXT(route, siblings);
    }
    return route;
}

static void pass_down(struct route *route, struct frame *frame) {
    frame->channel = route->channel;
    if (route->operation != OPERATION_VIGIL) {
        link_send(route->hub->guest, frame);
    } else if (frame->type == FRAME_EOF) {
        on_guest_frame(route->hub, &(struct frame){FRAME_END, route->channel, span_of("")});
    }
}

static void on_client_end(void *owner, int code) {
    struct route *route = owner;
    struct hub *hub = route->hub;

    (void)code;
    if (route->flow.opened && !route->flow.ended) {
        pass_down(route, &(struct frame){FRAME_CLOSE, .body = span_of("")});
        lookout_operation_ended(hub->config->lookout, route->operation);
    }
    if (hub->route_count == OPERATIONS_MAX) {
        uv_poll_start(&hub->listener, UV_READABLE, on_connection);
    }
    route_free(route);
}

static void serve_gate(struct route *route, struct span command) {
    struct hub *hub = route->hub;

    if (!desk_serve(&route->desk, command)) {
        on_client_end(route, -EPROTO);
        return;
    }
    LIST_FOREACH(route, &hub->routes, siblings) {
        desk_review(&route->desk);
    }
}

static void on_client_frame(void *owner, struct frame *frame) {
    struct route *route = owner;

    if (frame->type == FRAME_HELLO && !route->flow.opened) {
        leases_join(route->hub->config->leases, link_release(route->client), frame->body);
        on_client_end(route, 0);
    } else if (frame->type == FRAME_GATE) {
        serve_gate(route, frame->body);
    } else if (!flow_admit(&route->flow, DOWN, frame)) {
        on_client_end(route, -EPROTO);
    } else if (!route->flow.ended) {
        if (frame->type == FRAME_OPEN) {
            struct opening opening = {0};
            opening_code(DECODE_FROM(frame->body), &opening);
            route->operation = opening.operation;
            lookout_operation_begins(route->hub->config->lookout, route->operation);
        }
        pass_down(route, frame);
    }
}

static void on_connection(uv_poll_t *listener, int status, int events) {
    static const struct link_ops ops = {NULL, on_client_frame, on_client_end};
    struct hub *hub = listener->data;

    (void)status;
    (void)events;
    int fd = accept4(hub->config->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0) {
        return;
    }
    /* What a client sent from the backlog must not be done once it has given up. */
    if (hub->has_been_full && poll(&(struct pollfd){fd, 0, 0}, 1, 0) > 0) {
        close(fd);
        return;
    }
    /* Numbers are not reused for a long time, so a late frame of an old operation finds none. */
    do {
        hub->last_channel = hub->last_channel % (TRUNK_CHANNEL - 1) + 1;
    } while (find_route(hub, hub->last_channel));
    struct route *route = xcalloc(1, sizeof *route);
    route->hub = hub;
    route->channel = hub->last_channel;
    route->client = link_new(&hub->loop, fd, CLIENT_QUEUE_MAX, &ops, route);
    route->desk = (struct desk){.gate = hub->config->gate,
                                .client = route->client,
                                .added_rules = hub->config->added_rules};
    LIST_INSERT_HEAD(&hub->routes, route, siblings);
    if (++hub->route_count == OPERATIONS_MAX) {
        uv_poll_stop(listener);
        hub->has_been_full = true;
    }
}

static void send_to_guest(void *hub, const struct frame *frame) {
    link_send(((struct hub *)hub)->guest, frame);
}

static void on_turn_ended(uv_prepare_t *turn) {
    struct hub *hub = turn->data;

    gate_settle(hub->config->gate);
    gate_pace(hub->config->gate, link_flush(hub->guest));
}

static void on_heartbeat(uv_timer_t *timer) {
    struct hub *hub = timer->data;

    if (hub->unanswered_beats++ == BEATS_PER_LEASE) {
        fail(hub, "it was silent for the whole of its --lease");
    } else {
        link_send(hub->guest, &(struct frame){FRAME_CONTROL, 0, span_of("")});
    }
}

static void start_heartbeat(struct hub *hub) {
    uint64_t lease_ms = hub->config->setup.lease_ms, beat_ms = MAX(lease_ms / BEATS_PER_LEASE, 1);

    if (lease_ms > 0) {
        uv_timer_start(&hub->heartbeat, on_heartbeat, beat_ms, beat_ms);
    }
}

static bool is_echo(const struct hub *hub, const struct frame *frame) {
    return hub->config->setup.lease_ms > 0 && frame->channel == 0 && frame->type == FRAME_CONTROL;
}

static void on_greeting(struct hub *hub, const struct frame *frame) {
    SCOPED(buf) struct buf hello = BUF_INIT(FRAME_BODY_MAX);

    if (frame->type == FRAME_END && ending_decode(frame->body, &hub->failure) < 0) {
        stop(hub);
    } else if (frame->type != FRAME_HELLO || frame->channel != 0 ||
               !started_code(ENCODE_TO(&hello), &hub->config->started) ||
               !buf_add(&hello, frame->body)) {
        fail(hub, "its greeting was malformed");
    } else {
        hub->greeted = true;
        uv_timer_stop(&hub->greeting);
        start_heartbeat(hub);
        gate_start(hub->config->gate, &hub->loop, send_to_guest, hub);
        uv_prepare_start(&hub->turn, on_turn_ended);
        uv_poll_start(&hub->listener, UV_READABLE, on_connection);
        leases_greet(hub->config->leases, buf_span(&hello));
    }
}

/* By the time a client hears that its operation has ended, what that planted is gone. Nobody may
 * be attending to a program, so its news waits for the next operation. */
static void check_after(struct route *route) {
    struct lookout *lookout = route->hub->config->lookout;
    SCOPED(buf) struct buf body = BUF_INIT(FRAME_BODY_MAX);

    lookout_operation_ended(lookout, route->operation);
    while (route->operation != OPERATION_PROGRAM && lookout_next_notice(lookout, &body)) {
        link_send(route->client, &(struct frame){FRAME_NOTICE, route->channel, buf_span(&body)});
    }
}

static void on_guest_frame(void *owner, struct frame *frame) {
    struct hub *hub = owner;
    struct route *route = find_route(hub, frame->channel);

    hub->unanswered_beats = 0;
    if (is_echo(hub, frame)) {
        return;
    }
    if (!hub->greeted) {
        on_greeting(hub, frame);
    } else if (frame->channel == 0 || (route && !flow_admit(&route->flow, UP, frame)) ||
               (frame->channel >= TRUNK_CHANNEL && !gate_take(hub->config->gate, frame))) {
        fail(hub, "it broke the protocol");
    } else if (route) {
        if (frame->type == FRAME_END) {
            desk_close(&route->desk);
            check_after(route);
        }
        link_send(route->client, frame);
    }
}

static void on_guest_end(void *owner, int code) {
    struct hub *hub = owner;

    if (code == 0) {
        hub->stream_ended = true;
        stop(hub);
    } else {
        fail(hub, code == -ENOBUFS ? "it stopped reading" : "it sent garbage");
    }
}

static void guest_unwrap(void *owner, struct span in, struct buf *frames) {
    struct instance *instance = ((struct hub *)owner)->config->instance;
    instance->unwrap(instance, in, frames);
}

static void on_no_greeting(uv_timer_t *timer) {
    fail(timer->data, "it did not answer within a minute of starting");
}

static void on_deserted(void *hub) {
    stop(hub);
}

/* A sandbox with no client may see no operation for days, while its programs run on. */
static void on_patrol(uv_timer_t *timer) {
    const struct hub_config *config = ((struct hub *)timer->data)->config;

    if (LIST_EMPTY(&config->leases->all)) {
        lookout_look(config->lookout);
    }
}

static void on_signal(uv_poll_t *signals, int status, int events) {
    struct hub *hub = signals->data;

    (void)status;
    (void)events;
    if (hub->config->is_kept) {
        err_set(&hub->failure, -ESHUTDOWN, "the workspace was stopped");
        stop(hub);
    } else {
        fail(hub, "its keeper was told to stop");
    }
}

static void watch(struct hub *hub, uv_poll_t *poll, int fd, uv_poll_cb on_readable) {
    if (uv_poll_init(&hub->loop, poll, fd) < 0) {
        abort(); /* sockets and pipes can always be polled */
    }
    poll->data = hub;
    if (on_readable) {
        uv_poll_start(poll, UV_READABLE, on_readable);
    }
}

static void greet_guest(struct hub *hub, int stream) {
    static const struct link_ops plain = {NULL, on_guest_frame, on_guest_end};
    static const struct link_ops wrapped = {guest_unwrap, on_guest_frame, on_guest_end};
    const struct link_ops *ops = hub->config->instance->unwrap ? &wrapped : &plain;
    SCOPED(buf) struct buf hello = BUF_INIT(FRAME_BODY_MAX);

    hub->guest = link_new(&hub->loop, stream, GUEST_QUEUE_MAX, ops, hub);
    guest_setup_code(ENCODE_TO(&hello), &hub->config->setup);
    link_send(hub->guest, &(struct frame){FRAME_HELLO, 0, buf_span(&hello)});
    uv_timer_init(&hub->loop, &hub->greeting);
    hub->greeting.data = hub;
    uv_timer_start(&hub->greeting, on_no_greeting, GREETING_PATIENCE_MS, 0);
}

int hub_run(struct hub_config *config, struct err *e) {
    struct instance *instance = config->instance;
    struct hub hub = {.config = config};

    int r = uv_loop_init(&hub.loop);
    if (r < 0) {
        return err_set(e, r, "start the keeper's loop: %s", uv_strerror(r));
    }
    leases_start(config->leases, &hub.loop, on_deserted, &hub);
    watch(&hub, &hub.signals, config->signals, on_signal);
    watch(&hub, &hub.listener, config->listener, NULL);
    uv_timer_init(&hub.loop, &hub.patrol);
    uv_timer_init(&hub.loop, &hub.heartbeat);
    hub.patrol.data = hub.heartbeat.data = &hub;
    if (config->is_kept) {
        uv_timer_start(&hub.patrol, on_patrol, PATROL_MS, PATROL_MS);
    }
    uv_prepare_init(&hub.loop, &hub.turn);
    hub.turn.data = &hub;
    greet_guest(&hub, fd_take(&instance->stream));
    uv_run(&hub.loop, UV_RUN_DEFAULT);
    uv_loop_close(&hub.loop);

    if (hub.stream_ended) {
        instance->runtime->explain(instance, &hub.failure);
    }
    *e = hub.failure;
    return e->code;
}
