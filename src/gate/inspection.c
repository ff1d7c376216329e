#include "gate/inspection.h"

#include "base/http1.h"
#include "core/mem.h"
#include "gate/backlog.h"
#include "gate/hello.h"
#include "gate/refusal.h"
#include "gate/sniff.h"

/* More than a line's window and a head together. */
#define PLAIN_MAX MIB

struct inspection {
    struct inspection_config config;
    const struct target *target;
    struct target claim;

    struct sniffer sniffer;
    enum protocol protocol;
    size_t held;     /* how much of the input the sniffer has seen already */
    bool has_passed; /* some has gone to the server unread */

    struct secrets *secrets;
    struct exchange_config exchange_config;
    struct exchange *exchange;
    struct seal *inner, *outer;        /* with the client, and with the server */
    struct buf request, response;      /* plain text that the exchange has yet to take */
    bool client_closed, server_closed; /* each has said so in TLS */
    bool outer_closed;                 /* we have */
};

static bool accepts_host(void *context, struct span host) {
    struct inspection *inspection = context;

    inspection->claim = *inspection->target;
    target_set_host(&inspection->claim, host);

    /* A secret that is bound to an address is not for every name that is served there. */
    return (!inspection->secrets || target_equal(&inspection->claim, inspection->target)) &&
           policy_accepts_claim(inspection->config.policy, inspection->target, host);
}

static void plain_to_server(void *context, struct span bytes) {
    struct inspection *inspection = context;

    if (!inspection->outer) {
        sink_write(&inspection->config.to_server, bytes);
    } else if (!inspection->outer_closed) {
        seal_send(inspection->outer, bytes);
    }
}

static void plain_to_client(void *context, struct span bytes) {
    struct inspection *inspection = context;

    if (inspection->inner) {
        seal_send(inspection->inner, bytes);
    } else {
        sink_write(&inspection->config.to_client, bytes);
    }
}

static bool needs_outer_seal(const struct inspection *inspection) {
    return inspection->inner || inspection->config.greeting->wants_tls;
}

static void start_exchange(struct inspection *inspection) {
    const struct inspection_config *config = &inspection->config;
    /* Whoever binds a secret to port 443 expects it to travel encrypted. */
    bool is_exposed = inspection->target->port == 443 && !needs_outer_seal(inspection);

    inspection->exchange_config = (struct exchange_config){
        .target = inspection->target,
        .to_server = {plain_to_server, inspection},
        .to_client = {plain_to_client, inspection},
        .accepts_host = accepts_host,
        .context = inspection,
        .from_proxy_client = config->greeting->dialect == DIALECT_HTTP,
        .is_https = config->greeting->wants_tls,
        .to_proxy = config->to_proxy,
        .proxy_authorization = config->proxy_authorization,
        .secrets = is_exposed ? NULL : inspection->secrets,
        .matcher = matchers_get(config->matchers, inspection->secrets, config->proxy_authorization),
    };
    inspection->exchange = exchange_new(&inspection->exchange_config);
}

struct inspection *inspection_new(const struct inspection_config *config) {
    struct inspection *inspection = xcalloc(1, sizeof *inspection);
    const struct target *target = &config->greeting->target;

    *inspection = (struct inspection){.config = *config,
                                      .target = target,
                                      .claim = *target,
                                      .secrets = secrets_new(config->spec, target),
                                      .request = BUF_INIT(PLAIN_MAX),
                                      .response = BUF_INIT(PLAIN_MAX)};
    if (config->greeting->dialect == DIALECT_HTTP || config->to_proxy) {
        inspection->protocol = PROTOCOL_HTTP1;
        start_exchange(inspection);
    }
    return inspection;
}

void inspection_free(struct inspection *inspection) {
    if (inspection) {
        exchange_free(inspection->exchange);
        secrets_free(inspection->secrets);
        seal_free(inspection->inner);
        seal_free(inspection->outer);
        buf_drop(&inspection->request);
        buf_drop(&inspection->response);
        free(inspection);
    }
}

static int pass_unread(struct inspection *inspection, struct span *in) {
    inspection->has_passed |= in->len > 0;
    inspection->held = 0;
    sink_write(&inspection->config.to_server, span_shift(in, in->len));
    return 0;
}

static int check_hello(struct inspection *inspection, struct span hello, struct err *e) {
    const struct inspection_config *config = &inspection->config;
    char name[NETWORK_NAME_MAX + 1];

    int r = hello_parse(hello, name);
    if (r < 0) {
        return r == -EAGAIN ? 0 : err_set(e, r, "its TLS hello is malformed or too long");
    }
    if (*name && !accepts_host(inspection, span_of(name))) {
        return err_set(e, -EACCES, "its TLS hello names another host");
    }
    if (!inspection->secrets) {
        inspection->protocol = PROTOCOL_OTHER;
        return 0;
    }
    if (seal_accept(config->authority, inspection->target, config->to_client, &inspection->inner,
                    e) < 0) {
        return e->code;
    }
    inspection->protocol = PROTOCOL_HTTP1;
    start_exchange(inspection);
    return 0;
}

static int identify(struct inspection *inspection, struct span *in, struct err *e) {
    enum protocol protocol = sniff(&inspection->sniffer, span_after(*in, inspection->held));

    inspection->held = in->len;
    if (protocol == PROTOCOL_UNKNOWN) {
        bool waits = !inspection->has_passed && sniff_is_worth_waiting(*in);
        if (waits && in->len > HTTP1_HEAD_MAX) {
            return err_set(e, -EMSGSIZE, "its first line is too long");
        }
        return waits ? 0 : pass_unread(inspection, in);
    }
    /* On other ports it is most likely gRPC, or a cache's key, and the user has named the port. But
     * no secret would be masked in its answer. */
    if (protocol == PROTOCOL_NAMELESS && inspection->target->port != 80 && !inspection->secrets) {
        protocol = PROTOCOL_OTHER;
    }
    if (protocol == PROTOCOL_NAMELESS || (protocol != PROTOCOL_OTHER && inspection->has_passed)) {
        return err_set(e, -EPROTO, "the host that it asks for cannot be checked");
    }
    inspection->protocol = protocol;
    if (protocol == PROTOCOL_HTTP1) {
        start_exchange(inspection);
    }
    return 0;
}

/* The server's handshake comes after the client's, so that its failure can be told in HTTP. */
static int pass_requests(struct inspection *inspection, struct span *in, struct err *e) {
    const struct inspection_config *config = &inspection->config;

    if (needs_outer_seal(inspection) && !inspection->outer &&
        seal_connect(config->authority, inspection->target, config->to_server, &inspection->outer,
                     e) < 0) {
        return e->code;
    }
    if (inspection->outer && !seal_is_ready(inspection->outer)) {
        return EXCHANGE_WAITS;
    }
    return exchange_from_client(inspection->exchange, in, e);
}

static int pass_sealed_requests(struct inspection *inspection, struct span *in, struct err *e) {
    struct span records = span_shift(in, in->len);

    if (records.len > 0 && !inspection->client_closed) {
        int r = seal_receive(inspection->inner, records, &inspection->request, e);
        if (r < 0) {
            return err_wrap(e, "TLS with the program in the sandbox");
        }
        inspection->client_closed = r > 0;
    }
    if (!seal_is_ready(inspection->inner)) {
        return 0;
    }
    struct span plain = buf_span(&inspection->request);
    int r = pass_requests(inspection, &plain, e);
    backlog_keep(&inspection->request, plain);
    if (r == 0 && inspection->client_closed && !inspection->outer_closed) {
        inspection->outer_closed = true;
        seal_close(inspection->outer);
    }
    return r;
}

int inspection_from_client(struct inspection *inspection, struct span *in, struct err *e) {
    if ((inspection->protocol == PROTOCOL_UNKNOWN && identify(inspection, in, e) < 0) ||
        (inspection->protocol == PROTOCOL_TLS && check_hello(inspection, *in, e) < 0)) {
        return e->code;
    }
    if (inspection->protocol == PROTOCOL_HTTP1) {
        return (inspection->inner ? pass_sealed_requests : pass_requests)(inspection, in, e);
    }
    return inspection->protocol == PROTOCOL_OTHER ? pass_unread(inspection, in) : 0;
}

void inspection_client_ended(struct inspection *inspection, struct span rest) {
    if (inspection->protocol == PROTOCOL_UNKNOWN) {
        pass_unread(inspection, &rest);
    }
}

static int pass_responses(struct inspection *inspection, struct span fresh, struct err *e) {
    struct span in = backlog_with(&inspection->response, fresh);

    int r = exchange_from_server(inspection->exchange, &in, e);
    if (!backlog_keep(&inspection->response, in)) {
        return err_set(e, -EMSGSIZE, "its response is too long");
    }
    return r;
}

/* What came before a flaw in the records is sound, and goes on. */
static int pass_sealed_responses(struct inspection *inspection, struct span records,
                                 struct err *e) {
    if (!inspection->outer) {
        return err_set(e, -EPROTO, "it does not speak TLS");
    }
    int r = seal_receive(inspection->outer, records, &inspection->response, e);
    inspection->server_closed = r > 0;
    return pass_responses(inspection, span_of(""), e) < 0 ? e->code : r;
}

int inspection_from_server(struct inspection *inspection, struct span bytes, struct err *e) {
    if (!inspection->exchange) {
        sink_write(&inspection->config.to_client, bytes);
        return 0;
    }
    int r = needs_outer_seal(inspection) ? pass_sealed_responses(inspection, bytes, e)
                                         : pass_responses(inspection, bytes, e);

    /* The client has all that it asked for, and would take a complaint for its next answer. */
    return r < 0 && exchange_is_all_answered(inspection->exchange) ? 1 : r;
}

int inspection_server_ended(struct inspection *inspection, struct err *e) {
    if (needs_outer_seal(inspection) && !(inspection->outer && seal_is_ready(inspection->outer))) {
        return err_set(e, -ECONNRESET, "it hung up during the TLS handshake");
    }
    if (inspection->exchange) {
        exchange_server_ended(inspection->exchange);
    }
    if (inspection->inner && inspection->server_closed) { /* or else it may be cut short */
        seal_close(inspection->inner);
    }
    return 0;
}

size_t inspection_held_bytes(const struct inspection *inspection) {
    return inspection ? inspection->request.len : 0;
}

const struct target *inspection_claim(const struct inspection *inspection) {
    return &inspection->claim;
}

bool inspection_refuse(struct inspection *inspection, const struct fate *fate, unsigned status) {
    if (inspection->protocol == PROTOCOL_TLS) {
        refusal_write_tls(&inspection->config.to_client);
        return true;
    }
    if (!inspection->exchange || !exchange_is_between_responses(inspection->exchange) ||
        (inspection->inner && !seal_is_ready(inspection->inner))) {
        return false;
    }
    refusal_write_http(fate, status, &inspection->exchange_config.to_client);
    if (inspection->inner) {
        seal_close(inspection->inner);
    }
    return true;
}
