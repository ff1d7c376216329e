/*
 * connection.h - a byte stream to an engine: over a unix socket, TCP, TLS or ssh.
 *
 * Whatever carries it, the caller gets a plain socket, and closing that or dying ends the carrier.
 */
#pragma once

#include <sys/types.h>

#include "base/cancel.h"
#include "runtime/docker/endpoint.h"

struct connection {
    int fd;
    int complaints; /* a pipe with what ssh or TLS has to say; -1 for neither */
    pid_t ssh;      /* 0 for none */
};

#define CONNECTION_INIT ((struct connection){.fd = -1, .complaints = -1})

int connection_open(const struct docker_endpoint *endpoint, const struct cancel *cancel,
                    struct connection *out, struct err *e);

/* Returns once ssh is gone too. */
void connection_drop(struct connection *connection);

static inline struct connection connection_take(struct connection *connection) {
    struct connection taken = *connection;
    *connection = CONNECTION_INIT;
    return taken;
}

/* The stream has ended too early: fails with -ECONNRESET, in the carrier's words if it left any. */
int connection_explain(const struct connection *connection, struct err *e);
