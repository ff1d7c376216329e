/*
 * exchange.h - follows the HTTP/1 requests and responses of one connection, so that every request
 * is checked, and not just the first. No I/O; neither side is trusted.
 *
 * Whatever two servers might read in two ways is refused. Bodies stream through. After a protocol
 * has been switched, as for WebSockets, all that follows is passed on.
 */
#pragma once

#include "core/err.h"
#include "gate/secret.h"
#include "gate/sink.h"

/* All of it is borrowed, and must outlive the exchange. */
struct exchange_config {
    const struct target *target;
    struct sink to_server, to_client;

    /* Whether a request may name this host, which comes without its port. */
    bool (*accepts_host)(void *context, struct span host);
    void *context;

    bool from_proxy_client;          /* requests name whole URLs, and may go on to another target */
    bool is_https;                   /* which is the scheme of those URLs */
    bool to_proxy;                   /* the server is a company's proxy, and wants whole URLs */
    const char *proxy_authorization; /* the value of that field, for that proxy; or NULL */
    struct secrets *secrets;         /* or NULL */
    const struct matcher *matcher;   /* of those two, or NULL if there is nothing to mask */
};

enum {
    EXCHANGE_WAITS = 1, /* the rest of `in` must wait until more has come from the server */
    EXCHANGE_ELSEWHERE, /* all is answered, and `in` starts with a request for another target */
};

struct exchange *exchange_new(const struct exchange_config *config);
void exchange_free(struct exchange *exchange);

/* Both take what they can off the front of `in`. What is left, such as half a head, is to be
 * offered again with more behind it, and is at most HTTP1_HEAD_MAX if they return 0.
 *
 * A request fails with -EACCES if its host is not accepted, -EMSGSIZE or -EPROTO, and none of its
 * head has then been passed on. That waits until all before it are answered, so that a refusal
 * comes in its turn; only a flaw in a chunked body fails at once. A response fails with -EMSGSIZE
 * or -EPROTO. A message never holds a secret, nor unprintable bytes. */
int exchange_from_client(struct exchange *exchange, struct span *in, struct err *e);
int exchange_from_server(struct exchange *exchange, struct span *in, struct err *e);

/* The server has no more to say: passes on whatever was held back. */
void exchange_server_ended(struct exchange *exchange);

/* Whether the client has had none of a response that is unfinished, and so could be given ours. */
bool exchange_is_between_responses(const struct exchange *exchange);

/* Whether every request has had its whole response. */
bool exchange_is_idle(const struct exchange *exchange);

/* The same, but there must have been one. */
bool exchange_is_all_answered(const struct exchange *exchange);
