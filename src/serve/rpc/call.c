#include "serve/rpc/call.h"

#include <sys/eventfd.h>

#include "core/fd.h"
#include "core/mem.h"
#include "serve/rpc/framing.h"

#define AFTER_LIST_MAX KIB
#define HELD_MAX (32 * KIB)

static int new_signal(void) {
    return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

int rpc_call_init(struct rpc_call *call, uint64_t window, struct err *e) {
    pthread_mutex_init(&call->lock, NULL);
    call->cancel = (struct cancel){new_signal(), CLOCK_NEVER};
    call->input_fd = new_signal();
    call->input = BUF_INIT(RPC_INPUT_WINDOW);
    call->held = BUF_INIT(SIZE_MAX / 2); /* each part has had its own limit */
    call->credit_fd = window > 0 ? new_signal() : -1;
    call->credit = window;
    return call->cancel.fd < 0 || call->input_fd < 0 || (window > 0 && call->credit_fd < 0)
               ? err_sys(e, "start the call")
               : 0;
}

void rpc_call_drop(struct rpc_call *call) {
    json_decref(call->params);
    fd_drop(&call->cancel.fd);
    fd_drop(&call->input_fd);
    fd_drop(&call->credit_fd);
    buf_drop(&call->input);
    buf_drop(&call->listing);
    buf_drop(&call->held);
    pthread_mutex_destroy(&call->lock);
}

void rpc_call_cancel(struct rpc_call *call) {
    eventfd_write(call->cancel.fd, 1);
}

void rpc_call_credit(struct rpc_call *call, uint64_t bytes) {
    pthread_mutex_lock(&call->lock);
    call->credit += MIN(bytes, UINT64_MAX - call->credit);
    eventfd_write(call->credit_fd, 1);
    pthread_mutex_unlock(&call->lock);
}

bool rpc_call_feed(struct rpc_call *call, struct span bytes, bool is_last) {
    pthread_mutex_lock(&call->lock);
    bool fits = call->has_input_ended || buf_add(&call->input, bytes);
    call->has_input_ended |= fits && is_last;
    eventfd_write(call->input_fd, 1);
    pthread_mutex_unlock(&call->lock);
    return fits;
}

bool rpc_call_take(struct rpc_call *call, struct buf *into) {
    struct buf spare = *into;

    buf_clear(&spare);
    spare.max = RPC_INPUT_WINDOW;
    pthread_mutex_lock(&call->lock);
    *into = call->input;
    call->input = spare;
    bool goes_on = !call->has_input_ended;
    if (goes_on) {
        eventfd_read(call->input_fd, &(eventfd_t){0});
    }
    pthread_mutex_unlock(&call->lock);

    if (goes_on && into->len > 0) {
        outlet_send(call->outlet,
                    json_pack("{s:I, s:I}", "id", call->id, "credit", (json_int_t)into->len));
    }
    return goes_on;
}

static int await(const struct rpc_call *call, int fd, struct err *e) {
    return cancel_poll(&call->cancel, &(struct pollfd){fd, POLLIN, 0}, 1, CLOCK_NEVER, e);
}

int rpc_call_read(struct rpc_call *call, struct buf *into, struct err *e) {
    return await(call, call->input_fd, e) < 0 ? e->code : rpc_call_take(call, into);
}

/* How many of the bytes may be sent now. */
static size_t take_credit(struct rpc_call *call, size_t wanted) {
    if (call->credit_fd < 0) {
        return wanted;
    }
    pthread_mutex_lock(&call->lock);
    size_t granted = MIN(wanted, call->credit);
    call->credit -= granted;
    eventfd_read(call->credit_fd, &(eventfd_t){0});
    pthread_mutex_unlock(&call->lock);
    return granted;
}

static bool send_after_held(struct rpc_call *call, struct span bytes) {
    bool is_sent = outlet_send_raw(call->outlet, buf_span(&call->held), bytes);

    buf_clear(&call->held);
    return is_sent;
}

bool rpc_call_flush(struct rpc_call *call) {
    return call->held.len == 0 || send_after_held(call, span_of(""));
}

static bool write_piece(struct rpc_call *call, const char *stream, struct span piece) {
    buf_printf(&call->held, "{\"id\":%lld,\"stream\":\"%s\",\"bytes\":%zu}\n", call->id, stream,
               piece.len);
    return call->held.len + piece.len <= HELD_MAX ? buf_add(&call->held, piece)
                                                  : send_after_held(call, piece);
}

int rpc_call_write(struct rpc_call *call, const char *stream, struct span bytes, struct err *e) {
    while (bytes.len > 0) {
        struct span piece = span_shift(&bytes, take_credit(call, MIN(bytes.len, RPC_BYTES_MAX)));
        if (!(piece.len > 0 ? write_piece(call, stream, piece) : rpc_call_flush(call))) {
            return err_set(e, -EPIPE, "the client is gone");
        }
        if (piece.len == 0 && await(call, call->credit_fd, e) < 0) {
            return e->code;
        }
    }
    return 0;
}

static void pass_notice(void *context, const struct notice *notice) {
    static const char *const kinds[] = {[NOTICE_INFO] = "info",
                                        [NOTICE_DETAIL] = "detail",
                                        [NOTICE_PROGRESS] = "progress",
                                        [NOTICE_OUTPUT] = "output"};
    const struct rpc_call *call = context;

    if (notice->kind >= COUNT(kinds) || !kinds[notice->kind]) {
        return;
    }
    json_t *head = json_pack("{s:I, s:o, s:s}", "id", call->id, "notice",
                             json_text_of(notice->text), "kind", kinds[notice->kind]);
    if (notice->kind == NOTICE_PROGRESS) {
        json_object_set_new(head, "done", json_integer((json_int_t)notice->done));
        json_object_set_new(head, "total", json_integer((json_int_t)notice->total));
    }
    outlet_send(call->outlet, head);
}

struct notifier rpc_call_notifier(struct rpc_call *call) {
    return (struct notifier){pass_notice, call};
}

char *rpc_call_text(const struct rpc_call *call, const char *name) {
    return rpc_name_from_json(json_object_get(call->params, name));
}

char *rpc_call_path(const struct rpc_call *call, const char *name) {
    SCOPED(mem) char *path = rpc_call_text(call, name);

    return !path          ? xstrdup(call->sandbox.guest.workspace)
           : *path == '/' ? mem_take(&path)
                          : xasprintf("%s/%s", call->sandbox.guest.workspace, path);
}

void rpc_call_begin_list(struct rpc_call *call, const char *name) {
    call->listing = BUF_INIT(RPC_LINE_MAX - AFTER_LIST_MAX);
    buf_printf(&call->listing, "{\"id\":%lld,\"result\":{\"%s\":[", call->id, name);
}

bool rpc_call_add_item(struct rpc_call *call, json_t *item) {
    struct buf *listing = &call->listing;
    size_t len = listing->len;

    bool fits =
        (listing->ptr[len - 1] == '[' || buf_add_char(listing, ',')) && json_write(listing, item);
    json_decref(item);
    if (!fits) {
        buf_truncate(listing, len);
    }
    return fits;
}

/* Takes the message. */
static void send_ending(struct rpc_call *call, json_t *message) {
    json_write(&call->held, message);
    json_decref(message);
    send_after_held(call, span_of("\n"));
}

void rpc_call_send_failure(struct rpc_call *call, const struct err *e) {
    SCOPED(json) json_t *id = json_integer(call->id);

    send_ending(call, rpc_failure(id, e));
}

void rpc_call_send_result(struct rpc_call *call, json_t *result) {
    if (call->listing.len == 0) {
        send_ending(call, json_pack("{s:I, s:O}", "id", call->id, "result", result));
        return;
    }
    SCOPED(buf) struct buf rest = BUF_INIT(AFTER_LIST_MAX);
    buf_add_char(&rest, ']');
    json_write(&rest, result);
    rest.ptr[1] = ','; /* in place of its opening brace */
    buf_add_text(&rest, "}\n");
    outlet_send_raw(call->outlet, buf_span(&call->listing), buf_span(&rest));
}

static const char *name_of(int code) {
    switch (code) {
    case RPC_USAGE:
        return "usage";
    case RPC_NO_START:
        return "start";
    case RPC_PROTOCOL:
        return "protocol";
    case SANDBOX_LOST:
        return "lost";
    default:
        return NULL;
    }
}

json_t *rpc_failure(json_t *id, const struct err *e) {
    const char *own = name_of(e->code);
    int number = strerrorname_np(-e->code) ? -e->code : EIO;

    return json_pack("{s:O?, s:{s:s, s:o*, s:o}}", "id", id, "error", "code",
                     own ? own : strerrorname_np(number), "errno",
                     own ? NULL : json_integer(number), "message", json_text_of(e->msg));
}
