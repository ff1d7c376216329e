/*
 * inspection.h - what passes between a client and the server that it was allowed to reach.
 *
 * Many names may share an address, so the name that a client asks for is checked: in its TLS hello,
 * and in each HTTP request. TLS is opened only towards a host that a secret is bound to. Any other
 * protocol passes as it is. No I/O; neither side is trusted.
 */
#pragma once

#include "gate/exchange.h"
#include "gate/greeting.h"
#include "gate/policy.h"
#include "gate/seal.h"

/* All of it is borrowed, and must outlive the inspection. */
struct inspection_config {
    const struct greeting *greeting;
    const struct policy *policy;
    const struct gate_spec *spec;
    struct authority *authority; /* if there are secrets, or the greeting wants TLS */
    struct matchers *matchers;
    struct sink to_server, to_client;
    bool to_proxy; /* these two are as in exchange.h */
    const char *proxy_authorization;
};

struct inspection *inspection_new(const struct inspection_config *config);
void inspection_free(struct inspection *inspection);

/* Takes from `in`, and returns, as exchange_from_client() does. It comes first, with no bytes if
 * there are none; and after EXCHANGE_WAITS, again whenever the server has been heard. */
int inspection_from_client(struct inspection *inspection, struct span *in, struct err *e);

/* Returns 1 if nothing more will be taken from the server, which is as good as its hanging up. */
int inspection_from_server(struct inspection *inspection, struct span bytes, struct err *e);
int inspection_server_ended(struct inspection *inspection, struct err *e);

/* The client has no more to say, and `rest` is what it had left. */
void inspection_client_ended(struct inspection *inspection, struct span rest);

/* How much it has taken from the client, decrypted, and not yet passed on. Accepts NULL. */
size_t inspection_held_bytes(const struct inspection *inspection);

/* The host that the client asked for last, or the target if that was no host at all. */
const struct target *inspection_claim(const struct inspection *inspection);

/* After a failure: tells the client, and nothing may follow. False if there is no way to. */
bool inspection_refuse(struct inspection *inspection, const struct fate *fate, unsigned status);
