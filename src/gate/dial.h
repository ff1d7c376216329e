/*
 * dial.h - from a target that the policy has allowed to a connected socket, on the keeper's loop.
 *
 * A name is looked up here and nowhere else. Each of its addresses is put to the policy, and the
 * socket is connected to one that passed, never to the name. Where a company's proxy is in the way,
 * the same check is made as far as the name resolves here, and the proxy is then given the name.
 */
#pragma once

#include <uv.h>

#include "gate/policy.h"

/* For a lookup, and as long again for the connection. */
#define DIAL_PATIENCE_MS 20000

/* After this long, a name that a proxy would be given counts as one that does not resolve here. */
#define DIAL_PROXIED_LOOKUP_MS 3000

struct dialer;
struct dial;

struct dial_result {
    int fd; /* non-blocking, and the callee's; -1 if it was refused, or failed */

    /* Unless this is VERDICT_ALLOWED, no address passed, or not all did where a proxy would choose,
     * and `address` is the first that was refused. Otherwise it is the one that was connected to,
     * or zeroes if only the proxy knows. */
    enum verdict verdict;
    struct address address;

    struct err failure; /* to follow "HOST:PORT: "; it never holds the proxy's password */

    /* The socket leads to the proxy itself, which expects requests with whole URLs and, unless it
     * is NULL, this Proxy-Authorization. The dialer keeps the text. */
    bool to_proxy;
    const char *proxy_authorization;
};

/* Borrows all three. It starts no thread and opens nothing until there is a dial. */
struct dialer *dialer_new(uv_loop_t *loop, const struct policy *policy,
                          const struct proxy_spec *proxy);

/* No dial may be left. It waits for no lookup, and the loop is free to end once it has turned. */
void dialer_free(struct dialer *dialer);

/* `is_http` promises that only plain HTTP will be spoken, which a proxy is given without a tunnel.
 * `done` is called once, from the loop and never from here, and the dial is gone after it. */
struct dial *dial_start(struct dialer *dialer, const struct target *target, bool is_http,
                        void (*done)(void *context, const struct dial_result *result),
                        void *context);

/* `done` is not called. */
void dial_cancel(struct dial *dial);
