#include "runtime/docker/engine.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include "base/base64.h"
#include "core/fd.h"
#include "core/mem.h"

/* The minor versions of API 1.x that we can speak. Engines refuse versions both above and below
 * their own range, and no single one suits all that are in use. */
#define API_OLDEST 40
#define API_NEWEST 57

#define PING_PATIENCE_MS 15000
#define PATIENCE_MS 120000
#define BODY_MAX (16 * MIB)

void reply_drop(struct reply *reply) {
    connection_drop(&reply->connection);
    buf_drop(&reply->in);
    json_decref(mem_take(&reply->path_stat));
}

/* Returns 0 when the engine has closed the connection. */
static ssize_t fill(struct reply *reply, struct err *e) {
    int fd = reply->connection.fd;
    int ready = cancel_poll(reply->cancel, &(struct pollfd){fd, POLLIN, 0}, 1,
                            clock_now_ms() + reply->patience_ms, e);
    if (ready <= 0) {
        return ready < 0 ? ready
                         : err_set(e, -ETIMEDOUT, "the engine did not answer within %g s",
                                   (double)reply->patience_ms / 1000);
    }
    ssize_t got = fd_read(fd, &reply->in, 16 * KIB);
    return got < 0 ? connection_explain(&reply->connection, e) : got;
}

static int broken(const struct reply *reply, int code, struct err *e) {
    return code == -EAGAIN ? connection_explain(&reply->connection, e)
                           : err_set(e, -EPROTO, "the answer is not valid HTTP");
}

int reply_read(struct reply *reply, struct span *out, struct err *e) {
    for (;;) {
        struct span rest = buf_span(&reply->in);
        int r = http1_body_next(&reply->body, &rest, out);
        buf_consume(&reply->in, reply->in.len - rest.len);
        if (r != -EAGAIN) {
            return r < 0 ? broken(reply, r, e) : r;
        }
        ssize_t got = fill(reply, e);
        if (got <= 0) {
            return got < 0 || reply->body.state == HTTP1_UNTIL_CLOSE ? (int)got
                                                                     : broken(reply, r, e);
        }
    }
}

static int read_body(struct reply *reply, struct buf *body, struct err *e) {
    struct span piece;
    int r;

    while ((r = reply_read(reply, &piece, e)) > 0) {
        if (!buf_add(body, piece)) {
            return err_set(e, -EMSGSIZE, "the engine's answer is too long");
        }
    }
    return r;
}

int reply_read_json(struct reply *reply, json_t **out, struct err *e) {
    SCOPED(buf) struct buf body = BUF_INIT(BODY_MAX);

    if (read_body(reply, &body, e) < 0) {
        return e->code;
    }
    return json_parse(buf_span(&body), out, e) < 0 ? err_wrap(e, "the engine's answer") : 0;
}

static json_t *decode_field(struct span field) {
    SCOPED(buf) struct buf text = BUF_INIT(field.len);
    json_t *value = NULL;

    if (field.len > 0 && base64_decode(&text, field)) {
        json_parse(buf_span(&text), &value, &(struct err){0});
    }
    return value;
}

static int read_head(struct reply *reply, const char *method, struct err *e) {
    struct http1_head head;
    struct span rest = span_of("");
    int r;

    while ((r = http1_parse_head(&rest, &head)) == -EAGAIN) {
        ssize_t got = fill(reply, e);
        if (got <= 0) {
            return got < 0 ? (int)got : broken(reply, r, e);
        }
        rest = buf_span(&reply->in);
    }
    if (r < 0 || (r = http1_body_init(&reply->body, &head)) < 0) {
        return broken(reply, r, e);
    }
    if (strcmp(method, "HEAD") == 0) {
        reply->body.state = HTTP1_DONE;
    }
    reply->status = head.status;
    reply->path_stat = decode_field(http1_field(&head, "X-Docker-Container-Path-Stat"));
    reply->from_podman = http1_field(&head, "Libpod-Api-Version").len > 0;
    reply->is_last = span_is_nocase(http1_field(&head, "Connection"), "close");
    snprintf(reply->api_version, sizeof reply->api_version, "%.*s",
             SPAN_ARG(http1_field(&head, "Api-Version")));
    buf_consume(&reply->in, reply->in.len - rest.len);
    return 0;
}

static int read_refusal(struct reply *reply, struct err *e) {
    SCOPED(buf) struct buf body = BUF_INIT(BODY_MAX);
    SCOPED(json) json_t *refusal = NULL;
    unsigned status = reply->status;

    read_body(reply, &body, e);
    struct span message = json_parse(buf_span(&body), &refusal, e) == 0
                              ? json_get_span(refusal, "message")
                              : buf_span(&body);
    int code = status == 404 ? -ENOENT : status == 409 ? -EBUSY : -EREMOTEIO;
    message = span_trim(message);
    return message.len > 0 ? err_set(e, code, "%.*s", SPAN_ARG(span_head(message, 600)))
                           : err_set(e, code, "the engine answered with status %u", status);
}

/* Returns a negative errno, with no words. */
static int send_file(int socket, int file, const struct engine_request *request) {
    char piece[64 * KIB];
    struct err ignored;
    ssize_t got;

    for (off_t at = 0; (got = pread(file, piece, sizeof piece, at)) > 0;) {
        struct pollfd polled = {socket, POLLOUT, 0};
        int r = cancel_poll(request->cancel, &polled, 1, clock_deadline_ms(PATIENCE_MS), &ignored);
        if (r <= 0) {
            return r < 0 ? r : -ETIMEDOUT;
        }
        ssize_t sent = send(socket, piece, (size_t)got, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0 && errno != EAGAIN && errno != EINTR) {
            return -errno;
        }
        at += MAX(sent, 0);
    }
    return got < 0 ? -errno : 0;
}

static int write_request(int fd, const struct engine *engine, const struct engine_request *request,
                         struct err *e) {
    SCOPED(buf) struct buf json = BUF_INIT(BODY_MAX);
    SCOPED(buf) struct buf message = BUF_INIT(2 * BODY_MAX);
    struct stat file = {0};

    if (request->tar_fd && fstat(*request->tar_fd, &file) < 0) {
        return err_sys(e, "measure the request");
    }
    if (request->json) {
        json_write(&json, request->json);
    }
    struct span body = request->json ? buf_span(&json) : request->tar;
    buf_printf(
        &message, "%s %s%s HTTP/1.1\r\nHost: docker\r\nUser-Agent: hutch/" HUTCH_VERSION "\r\n%s",
        request->method, engine->prefix, request->path, request->fields ? request->fields : "");
    if (body.len > 0 || request->tar_fd) {
        buf_printf(&message, "Content-Type: application/%s\r\n", request->json ? "json" : "x-tar");
    }
    buf_printf(&message, "Content-Length: %ju\r\n\r\n", (uintmax_t)file.st_size + body.len);
    buf_add(&message, body);

    /* An engine that refuses a request may hang up before its end, and its answer says more. */
    int r = fd_write_all(fd, buf_span(&message));
    if (r == 0 && request->tar_fd) {
        r = send_file(fd, *request->tar_fd, request);
    }
    bool hung_up = r == -EPIPE || r == -ECONNRESET;
    return r < 0 && !hung_up ? err_set(e, r, "write to the engine: %s", strerror(-r)) : 0;
}

static int get_connection(struct engine *engine, struct reply *reply, struct err *e) {
    /* An idle connection has nothing to say, unless it is that the engine has closed it. */
    if (engine->idle.fd >= 0 && poll(&(struct pollfd){engine->idle.fd, POLLIN, 0}, 1, 0) == 0) {
        reply->connection = connection_take(&engine->idle);
        return 0;
    }
    connection_drop(&engine->idle);
    if (connection_open(&engine->endpoint, reply->cancel, &reply->connection, e) < 0) {
        /* A missing socket must not pass for a missing image or container. */
        return e->code = e->code == -ENOENT ? -ECONNREFUSED : e->code;
    }
    return 0;
}

void engine_reclaim(struct engine *engine, struct reply *reply) {
    if (reply->body.state == HTTP1_DONE && reply->in.len == 0 && !reply->is_last) {
        connection_drop(&engine->idle);
        engine->idle = connection_take(&reply->connection);
    }
}

int engine_send(struct engine *engine, const struct engine_request *request, struct reply *out,
                struct err *e) {
    out->cancel = request->cancel;
    out->patience_ms = request->patience_ms ? request->patience_ms : PATIENCE_MS;
    if (get_connection(engine, out, e) < 0 ||
        write_request(out->connection.fd, engine, request, e) < 0 ||
        read_head(out, request->method, e) < 0) {
        return e->code;
    }
    if (out->status < 400) {
        return 0;
    }
    read_refusal(out, e);
    engine_reclaim(engine, out);
    return e->code;
}

static int finish(struct engine *engine, struct reply *reply, json_t **out, struct err *e) {
    SCOPED(buf) struct buf unwanted = BUF_INIT(BODY_MAX);

    int r = out ? reply_read_json(reply, out, e) : read_body(reply, &unwanted, e);
    engine_reclaim(engine, reply);
    return r;
}

int engine_call(struct engine *engine, const struct engine_request *request, json_t **out,
                struct err *e) {
    SCOPED(reply) struct reply reply = REPLY_INIT;

    if (engine_send(engine, request, &reply, e) < 0) {
        return e->code;
    }
    return finish(engine, &reply, out, e);
}

int engine_inspect_image(struct engine *engine, const char *image, const struct cancel *cancel,
                         json_t **out, struct err *e) {
    SCOPED(mem) char *path = xasprintf("/images/%s/json", image);

    return engine_call(engine, &(struct engine_request){"GET", path, .cancel = cancel}, out, e);
}

int engine_open(struct engine *engine, const struct docker_endpoint *endpoint,
                const struct cancel *cancel, struct err *e) {
    SCOPED(reply) struct reply ping = REPLY_INIT;
    struct engine_request request = {"GET", "/_ping", .patience_ms = PING_PATIENCE_MS,
                                     .cancel = cancel};
    uint64_t minor;

    *engine = (struct engine){docker_endpoint_copy(endpoint), CONNECTION_INIT};
    if (engine_send(engine, &request, &ping, e) < 0) {
        return e->code;
    }
    struct span version = span_of(ping.api_version);
    if (!span_skip(&version, "1.") || !span_number(version, 10, &minor)) {
        return err_set(e, -EPROTO, "what answers there is no Docker engine");
    }
    if (minor < API_OLDEST) {
        return err_set(e, -EPROTO, "its API, %s, is older than 1.%d", ping.api_version, API_OLDEST);
    }
    snprintf(engine->prefix, sizeof engine->prefix, "/v1.%u", (unsigned)MIN(minor, API_NEWEST));
    engine->is_podman = ping.from_podman;
    return finish(engine, &ping, NULL, e);
}

int engine_open_usual(struct engine *engine, const struct cancel *cancel, struct err *e) {
    SCOPED(docker_endpoint) struct docker_endpoint endpoint = {0};

    return docker_endpoint_find(&endpoint, e) < 0 ? e->code
                                                  : engine_open(engine, &endpoint, cancel, e);
}

void engine_drop(struct engine *engine) {
    connection_drop(&engine->idle);
    docker_endpoint_drop(&engine->endpoint);
}
