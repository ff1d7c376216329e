#include "gate/exchange.h"

#include <inttypes.h>

#include "core/mem.h"
#include "gate/exchange_request.h"
#include "gate/exchange_websocket.h"

#define PIPELINE_MAX 64

/* Secrets may be far longer than their placeholders, and a line's window counts only those. */
#define PIPELINED_GROWTH_MAX KIB

enum stage {
    AT_HEAD,
    IN_BODY,
    SWITCHED, /* to another protocol */
    ENDED,
};

/* The messages that go one way. */
struct direction {
    enum stage stage;
    struct http1_body body;
    struct mask out; /* towards the server, it has nothing to find */
};

struct exchange {
    struct exchange_config config;
    struct direction requests, responses;

    unsigned unanswered;    /* requests that have gone out and not had all their response */
    uint64_t head_requests; /* a bit for each of those that is a HEAD, the oldest lowest */
    bool may_switch;        /* the newest of them asks to upgrade */
    bool waits_for_all;     /* the next request is not looked at until they are all answered */
    bool has_answered, is_websocket;
    struct websocket websocket;
};

struct exchange *exchange_new(const struct exchange_config *config) {
    struct exchange *exchange = xcalloc(1, sizeof *exchange);

    exchange->config = *config;
    mask_init(&exchange->requests.out, NULL, config->to_server);
    mask_init(&exchange->responses.out, config->matcher, config->to_client);
    return exchange;
}

void exchange_free(struct exchange *exchange) {
    if (exchange) {
        mask_drop(&exchange->requests.out);
        mask_drop(&exchange->responses.out);
        free(exchange);
    }
}

/* Passes a body on, up to its last chunk. Chunks keep their sizes, but the lines between them are
 * our own, with no extensions. Returns as http1_body_next(). */
static int pass_content(struct direction *direction, struct span *in) {
    struct http1_body *body = &direction->body;
    struct span piece;
    int r;

    while ((r = http1_body_next(body, in, &piece)) > 0) {
        if (body->is_chunked && piece.len + body->left == body->chunk_size) {
            char line[sizeof "ffffffffffffffff\r\n"];
            snprintf(line, sizeof line, "%" PRIx64 "\r\n", body->chunk_size);
            mask_write_framing(&direction->out, span_of(line));
        }
        mask_write(&direction->out, piece);
        if (body->is_chunked && body->left == 0) {
            mask_write_framing(&direction->out, span_of("\r\n"));
        }
    }
    return r;
}

/*
 * Each of the steps below returns 0 if the next may follow, -EAGAIN if it needs more bytes, or else
 * what the caller is to be told.
 */

static int pass_request_head(struct exchange *exchange, struct span *in, struct err *e) {
    SCOPED(buf) struct buf head = BUF_INIT(REQUEST_REWRITTEN_MAX);
    struct checked_request request;

    if (in->len == 0) {
        return -EAGAIN;
    }
    if (exchange->waits_for_all || exchange->unanswered == PIPELINE_MAX) {
        return EXCHANGE_WAITS;
    }
    http1_skip_empty_lines(in);

    struct span rest = *in;
    int r = exchange_check_request(&exchange->config, &rest, &request, e);
    if (r == 0) {
        r = exchange_write_request(&exchange->config, &request, &head, e);
    }
    if (r != 0) {
        /* Any answer now would be taken for that of an earlier request. */
        exchange->waits_for_all = r != -EAGAIN && exchange->unanswered > 0;
        return exchange->waits_for_all ? EXCHANGE_WAITS : r;
    }
    sink_write(&exchange->config.to_server, buf_span(&head));
    bool is_swollen = head.len > in->len - rest.len + PIPELINED_GROWTH_MAX;
    *in = rest;
    exchange->head_requests |= (uint64_t)span_is(request.head.method, "HEAD")
                               << exchange->unanswered;
    exchange->unanswered++;
    exchange->may_switch = request.asks_to_upgrade;
    exchange->waits_for_all = request.asks_to_upgrade || is_swollen;
    exchange->requests.body = request.body;
    exchange->requests.stage = IN_BODY;
    return 0;
}

static int pass_request_body(struct exchange *exchange, struct span *in, struct err *e) {
    SCOPED(buf) struct buf trailer = BUF_INIT(REQUEST_REWRITTEN_MAX);
    struct direction *requests = &exchange->requests;

    int r = pass_content(requests, in);
    if (r == -EAGAIN) {
        return r;
    }
    if (r < 0) {
        return err_set(e, r, "the chunks of the request's body, or its trailer, are %s",
                       r == -EMSGSIZE ? "framed by lines that are too long" : "malformed");
    }
    if (requests->body.is_chunked &&
        exchange_write_trailer(requests->body.trailer, &trailer, e) < 0) {
        return e->code;
    }
    sink_write(&exchange->config.to_server, buf_span(&trailer));
    requests->stage = AT_HEAD;
    return 0;
}

int exchange_from_client(struct exchange *exchange, struct span *in, struct err *e) {
    int r = 0;

    while (r == 0) {
        if (exchange->requests.stage == IN_BODY) {
            r = pass_request_body(exchange, in, e);
        } else if (exchange->responses.stage == SWITCHED) {
            sink_write(&exchange->config.to_server, span_shift(in, in->len));
            r = -EAGAIN;
        } else {
            r = pass_request_head(exchange, in, e);
        }
    }
    return r == -EAGAIN ? 0 : r;
}

/* Says nothing of what the server sent, which may hold a secret. */
static int bad_response(int code, const char *part, struct err *e) {
    if (code == -EAGAIN) {
        return code;
    }
    return err_set(e, code, "the %s of the server's response is %s", part,
                   code == -EMSGSIZE ? "too large" : "not valid HTTP/1");
}

static int check_response(const struct exchange *exchange, const struct http1_head *head,
                          struct http1_body *body, struct err *e) {
    /* A server may complain unasked, as with 408 before it closes. */
    if (exchange->unanswered == 0 && head->status < 400) {
        return err_set(e, -EPROTO, "the server sent a response that no request asked for");
    }
    if (head->status == 101 && !(exchange->may_switch && exchange->unanswered == 1 &&
                                 http1_field(head, "Upgrade").len > 0)) {
        return err_set(e, -EPROTO, "the server switched to a protocol that was not agreed on");
    }
    if (exchange->head_requests & 1) {
        *body = (struct http1_body){.state = HTTP1_DONE};
    } else if (http1_body_init(body, head) < 0) {
        return bad_response(-EPROTO, "Content-Length", e);
    }
    if (body->is_coded && exchange->config.secrets) {
        return err_set(e, -EPROTO, "the server used a Transfer-Encoding that could hide a secret");
    }
    return 0;
}

/* A head goes on as it came, but for an offer of ranges where none would be asked for. */
static void write_response_head(struct exchange *exchange, struct span text, struct span fields) {
    struct mask *out = &exchange->responses.out;

    for (struct http1_field field; exchange->config.secrets && http1_next_field(&fields, &field);) {
        if (span_is_nocase(field.name, "Accept-Ranges")) {
            mask_write(out, span_shift(&text, (size_t)(field.text.ptr - text.ptr)));
            span_shift(&text, field.text.len);
        }
    }
    mask_write(out, text);
    mask_end(out);
}

static int pass_response_head(struct exchange *exchange, struct span *in, struct err *e) {
    struct direction *responses = &exchange->responses;
    struct http1_head head;

    http1_skip_empty_lines(in);

    struct span rest = *in;
    int r = http1_parse_head(&rest, &head);
    if (r < 0) {
        return bad_response(r, "head", e);
    }
    if (check_response(exchange, &head, &responses->body, e) < 0) {
        return e->code;
    }
    write_response_head(exchange, span_shift(in, in->len - rest.len), head.fields);
    if (head.status == 101) {
        responses->stage = SWITCHED;
        exchange->is_websocket = span_is_nocase(http1_field(&head, "Upgrade"), "websocket");
    } else if (head.status >= 200) {
        responses->stage = IN_BODY;
    }
    return 0;
}

static void count_answer(struct exchange *exchange) {
    exchange->has_answered = true;
    exchange->head_requests >>= 1;
    exchange->unanswered -= exchange->unanswered > 0;
    if (exchange->unanswered == 0) {
        exchange->may_switch = exchange->waits_for_all = false;
    }
}

/* With nothing to mask, all that has come goes on in one piece, chunks and all. */
static int pass_untouched(struct direction *direction, struct span *in) {
    struct span start = *in, piece;
    int r;

    while ((r = http1_body_next(&direction->body, in, &piece)) > 0) {
    }
    mask_write(&direction->out, span_head(start, start.len - in->len));
    return r;
}

static int pass_masked(struct direction *direction, struct span *in) {
    int r = pass_content(direction, in);

    if (r == 0 && direction->body.is_chunked) {
        mask_write_framing(&direction->out, span_of("0\r\n"));
        mask_write(&direction->out, direction->body.trailer);
    }
    return r;
}

static int pass_response_body(struct exchange *exchange, struct span *in, struct err *e) {
    struct direction *responses = &exchange->responses;

    int r = exchange->config.matcher ? pass_masked(responses, in) : pass_untouched(responses, in);
    if (r < 0) {
        return bad_response(r, "chunking", e);
    }
    mask_end(&responses->out);
    responses->stage = AT_HEAD;
    count_answer(exchange);
    return 0;
}

int exchange_from_server(struct exchange *exchange, struct span *in, struct err *e) {
    struct direction *responses = &exchange->responses;
    int r = 0;

    while (r == 0) {
        if (responses->stage == AT_HEAD) {
            r = pass_response_head(exchange, in, e);
        } else if (responses->stage == IN_BODY) {
            r = pass_response_body(exchange, in, e);
        } else if (exchange->is_websocket && exchange->config.matcher) {
            websocket_pass(&exchange->websocket, in, &responses->out);
            r = -EAGAIN;
        } else {
            mask_write(&responses->out, span_shift(in, in->len));
            r = -EAGAIN;
        }
    }
    return r == -EAGAIN ? 0 : r;
}

void exchange_server_ended(struct exchange *exchange) {
    struct direction *responses = &exchange->responses;

    mask_end(&responses->out);
    if (responses->stage == SWITCHED) {
        count_answer(exchange);
    } else if (responses->stage == IN_BODY && responses->body.state == HTTP1_UNTIL_CLOSE) {
        count_answer(exchange);
        responses->stage = ENDED;
    }
}

bool exchange_is_between_responses(const struct exchange *exchange) {
    return exchange->responses.stage == AT_HEAD;
}

bool exchange_is_all_answered(const struct exchange *exchange) {
    return exchange->has_answered && exchange_is_idle(exchange);
}

bool exchange_is_idle(const struct exchange *exchange) {
    return exchange->unanswered == 0;
}
