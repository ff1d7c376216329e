#include "base/endpoint.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include "base/process.h"
#include "core/fd.h"
#include "core/mem.h"

#define READ_SIZE (64 * KIB)

/* A request of ours that awaits its reply. It lives on its caller's stack. */
struct caller {
    struct caller *next;
    json_int_t id;
    int answered_fd;
    struct jsonrpc_message reply;
};

struct endpoint {
    int in_fd, out_fd;
    bool is_file;        /* the input, whose end is then certain */
    int ending_fd;       /* readable once no more will be read, */
    int closed_fd;       /* and once nothing is to wait */
    atomic_int token_fd; /* of endpoint_next(), whose thread may be stuck in a write itself */

    struct jsonrpc_reader reader;
    bool is_drained;

    pthread_mutex_t writing;
    bool is_broken; /* a line was cut short, so nothing may follow it */

    pthread_mutex_t calling;
    struct caller *callers;
    json_int_t last_id;
    const char *withdrawal;
};

struct endpoint *endpoint_open(void) {
    struct endpoint *endpoint = xcalloc(1, sizeof *endpoint);
    struct stat st;
    int in_fd, out_fd;

    bool has_stdio = process_take_stdio(&in_fd, &out_fd);
    *endpoint = (struct endpoint){
        .in_fd = in_fd,
        .out_fd = out_fd,
        .is_file = fstat(in_fd, &st) == 0 && S_ISREG(st.st_mode),
        .ending_fd = eventfd(0, EFD_CLOEXEC),
        .closed_fd = eventfd(0, EFD_CLOEXEC),
        .token_fd = -1,
        .reader = JSONRPC_READER_INIT(ENDPOINT_LINE_MAX),
        .writing = PTHREAD_MUTEX_INITIALIZER,
        .calling = PTHREAD_MUTEX_INITIALIZER,
    };
    /* Without these a wait could last for ever, so the peer counts as gone. */
    endpoint->is_drained = endpoint->is_broken =
        !has_stdio || endpoint->ending_fd < 0 || endpoint->closed_fd < 0;
    return endpoint;
}

void endpoint_drop(struct endpoint **endpoint) {
    SCOPED(mem) struct endpoint *owned = mem_take(endpoint);

    if (owned) {
        fd_drop(&owned->in_fd);
        fd_drop(&owned->out_fd);
        fd_drop(&owned->ending_fd);
        fd_drop(&owned->closed_fd);
        jsonrpc_reader_drop(&owned->reader);
        pthread_mutex_destroy(&owned->writing);
        pthread_mutex_destroy(&owned->calling);
    }
}

/* Ends every wait, now and later. */
static void endpoint_close(struct endpoint *endpoint) {
    eventfd_write(endpoint->closed_fd, 1);
    eventfd_write(endpoint->ending_fd, 1);
}

static bool await_room(struct endpoint *endpoint) {
    struct pollfd fds[] = {{endpoint->out_fd, POLLOUT, 0},
                           {endpoint->closed_fd, POLLIN, 0},
                           {endpoint->ending_fd, POLLIN, 0},
                           {endpoint->token_fd, POLLIN, 0},
                           {endpoint->in_fd, POLLRDHUP, 0}};
    struct err e;

    if (!endpoint->is_file) {
        cancel_poll(NULL, fds, COUNT(fds), CLOCK_NEVER, &e);
    }
    if (!fds[0].revents) {
        cancel_poll(NULL, fds, 2, clock_now_ms() + ENDPOINT_PATIENCE_MS, &e);
    }
    return fds[0].revents != 0;
}

/* The descriptor stays blocking, since other processes may share its flags. What polls as writable
 * takes PIPE_BUF bytes without waiting. */
static bool write_line(struct endpoint *endpoint, struct span line) {
    while (line.len > 0 && await_room(endpoint)) {
        ssize_t put = write(endpoint->out_fd, line.ptr, MIN(line.len, PIPE_BUF));
        if (put < 0 && errno != EINTR && errno != EAGAIN) {
            break;
        }
        span_shift(&line, (size_t)MAX(put, 0));
    }
    return line.len == 0;
}

bool endpoint_send(struct endpoint *endpoint, json_t *message) {
    SCOPED(buf) struct buf line = BUF_INIT(SIZE_MAX / 2); /* each part has had its own limit */

    if (!jsonrpc_write(&line, message)) {
        return false;
    }
    pthread_mutex_lock(&endpoint->writing);
    bool is_sent = !endpoint->is_broken && write_line(endpoint, buf_span(&line));
    endpoint->is_broken = !is_sent;
    pthread_mutex_unlock(&endpoint->writing);
    if (!is_sent) {
        endpoint_close(endpoint);
    }
    return is_sent;
}

/* A reply that nobody waits for is dropped: its caller may have given up. */
static void deliver(struct endpoint *endpoint, struct jsonrpc_message *reply) {
    pthread_mutex_lock(&endpoint->calling);
    for (struct caller *caller = endpoint->callers; caller; caller = caller->next) {
        if (!caller->reply.whole && json_number_value(reply->id) == (double)caller->id) {
            caller->reply = *reply;
            *reply = (struct jsonrpc_message){0};
            eventfd_write(caller->answered_fd, 1);
        }
    }
    pthread_mutex_unlock(&endpoint->calling);
}

static bool is_id(const json_t *id) {
    return json_is_string(id) || json_is_number(id) || json_is_null(id);
}

/* What keeps it from being a request or a notification, if anything. */
static const char *flaw_of(const struct jsonrpc_message *message) {
    if (json_is_array(message->whole)) {
        return "batches are not supported; send one message on each line";
    }
    if (!message->method ||
        strlen(message->method) != json_get_span(message->whole, "method").len) {
        return "a request is an object with a \"method\", which is a string";
    }
    if (!span_is(json_get_span(message->whole, "jsonrpc"), "2.0")) {
        return "\"jsonrpc\" must be \"2.0\"";
    }
    return message->id && !is_id(message->id) ? "\"id\" must be a string or a number" : NULL;
}

/* Deals with all but a sound request or notification, and returns false for those. */
static bool settle(struct endpoint *endpoint, struct jsonrpc_message *message) {
    const char *flaw = flaw_of(message);

    if (!flaw) {
        return false;
    }
    if (message->kind == JSONRPC_RESULT || message->kind == JSONRPC_ERROR) {
        deliver(endpoint, message);
    } else if (message->kind == JSONRPC_NOT_JSON) {
        endpoint_send(endpoint, jsonrpc_error(NULL, JSONRPC_PARSE_ERROR, "the line is not JSON"));
    } else {
        json_t *id = is_id(message->id) ? message->id : NULL;
        endpoint_send(endpoint, jsonrpc_error(id, JSONRPC_INVALID_REQUEST, flaw));
    }
    jsonrpc_message_drop(message);
    return true;
}

/* Returns 1 if there is more to look at, and 0 if there never will be. */
static int read_more(struct endpoint *endpoint, const struct cancel *cancel, struct err *e) {
    struct pollfd fds[] = {
        {endpoint->in_fd, POLLIN, 0}, {endpoint->closed_fd, POLLIN, 0}, {endpoint->out_fd, 0, 0}};
    struct buf *pending = &endpoint->reader.pending;

    if (endpoint->is_drained) {
        return 0;
    }
    if (pending->len == 0 && pending->consumed > MIB) {
        buf_drop(pending);
    }
    int r = cancel_poll(cancel, fds, COUNT(fds), CLOCK_NEVER, e);
    if (r < 0 || fds[1].revents || !fds[0].revents) {
        return cancel_is_cause(r) ? r : 0;
    }
    ssize_t got = fd_read(endpoint->in_fd, pending, READ_SIZE);
    if (got <= 0 && got != -EAGAIN) {
        endpoint->is_drained = true;
        buf_add_char(pending, '\n');
    }
    return 1;
}

int endpoint_next(struct endpoint *endpoint, struct jsonrpc_message *out,
                  const struct cancel *cancel, struct err *e) {
    struct pollfd closed = {endpoint->closed_fd, POLLIN, 0};
    struct jsonrpc_message message;
    int r;

    endpoint->token_fd = cancel ? cancel->fd : -1;
    while ((r = cancel_poll(cancel, &closed, 1, 0, e)) == 0) {
        r = jsonrpc_next(&endpoint->reader, &message, e);
        if (r > 0 && !settle(endpoint, &message)) {
            message.line = (struct span){0};
            *out = message;
            return 1;
        }
        if (r < 0) {
            endpoint_send(endpoint, jsonrpc_error(NULL, JSONRPC_INVALID_REQUEST, e->msg));
        } else if (r == 0 && (r = read_more(endpoint, cancel, e)) <= 0) {
            break;
        }
    }
    eventfd_write(endpoint->ending_fd, 1);
    return cancel_is_cause(r) ? r : 0;
}

bool endpoint_has_more(const struct endpoint *endpoint) {
    return span_trim(buf_span(&endpoint->reader.pending)).len > 0 ||
           poll(&(struct pollfd){endpoint->in_fd, POLLIN, 0}, 1, 0) > 0;
}

bool endpoint_is_heard(const struct endpoint *endpoint) {
    struct pollfd fds[] = {{endpoint->closed_fd, POLLIN, 0}, {endpoint->out_fd, 0, 0}};

    return poll(fds, COUNT(fds), 0) <= 0;
}

static void enlist(struct endpoint *endpoint, struct caller *caller) {
    pthread_mutex_lock(&endpoint->calling);
    caller->id = ++endpoint->last_id;
    caller->next = endpoint->callers;
    endpoint->callers = caller;
    pthread_mutex_unlock(&endpoint->calling);
}

static void delist(struct endpoint *endpoint, const struct caller *caller) {
    struct caller **link = &endpoint->callers;

    pthread_mutex_lock(&endpoint->calling);
    while (*link != caller) {
        link = &(*link)->next;
    }
    *link = caller->next;
    pthread_mutex_unlock(&endpoint->calling);
}

void endpoint_withdraw_by(struct endpoint *endpoint, const char *method) {
    endpoint->withdrawal = method;
}

int endpoint_call(struct endpoint *endpoint, const char *method, json_t *params, json_t **out,
                  const struct cancel *cancel, struct err *e) {
    SCOPED(fd) int answered_fd = eventfd(0, EFD_CLOEXEC);
    struct pollfd fds[] = {{answered_fd, POLLIN, 0}, {endpoint->ending_fd, POLLIN, 0}};
    struct caller caller = {.answered_fd = answered_fd};

    int r = answered_fd < 0 ? err_sys(e, "%s", method) : cancel_check(cancel, e);
    if (r < 0) {
        json_decref(params);
        return r;
    }
    enlist(endpoint, &caller);
    if (endpoint_send(endpoint, jsonrpc_request(caller.id, method, params))) {
        r = cancel_poll(cancel, fds, COUNT(fds), CLOCK_NEVER, e);
    }
    delist(endpoint, &caller);

    SCOPED(jsonrpc_message) struct jsonrpc_message reply = caller.reply;
    if (r < 0 && !reply.whole && endpoint->withdrawal) {
        json_t *which = json_pack("{s:I}", "requestId", caller.id);
        endpoint_send(endpoint, jsonrpc_notification(endpoint->withdrawal, which));
    }
    if (r < 0 || !reply.whole) {
        return r < 0 ? r : err_set(e, ENDPOINT_CLOSED, "%s: the connection has closed", method);
    }
    *out = json_incref(reply.body);
    return reply.kind == JSONRPC_RESULT
               ? 0
               : err_set(e, -EREMOTEIO, "%s: %s", method, json_get_text(reply.body, "message"));
}
