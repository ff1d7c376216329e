/*
 * peer.h - a running server's stdio as a stream of messages, be it in a sandbox or on the host.
 *
 * Its output is read only during peer_receive(). One thread at a time may use it.
 */
#pragma once

#include "base/jsonrpc.h"
#include "sandbox/vigil.h"

#define PEER_MESSAGE_MAX (16 * MIB)

struct peer;

struct peer_ops {
    /* Passes on what it can of `outgoing`, and never waits. */
    void (*flush)(struct peer *peer);
    /* Waits once, and feeds what came to peer_hear(). Fails with -EPIPE once it has exited. */
    int (*wait)(struct peer *peer, struct vigil *vigil, int64_t deadline_ms,
                const struct cancel *cancel, struct err *e);
    void (*close)(struct peer *peer);
    void (*free)(struct peer *peer);
};

/* The two kinds embed this first. */
struct peer {
    const struct peer_ops *ops;
    struct jsonrpc_reader reader;
    struct buf outgoing;
    struct buf last_words; /* the end of its stderr, and of the noise on its stdout */
};

#define PEER_INIT(its_ops)                                                                       \
    ((struct peer){(its_ops), JSONRPC_READER_INIT(PEER_MESSAGE_MAX), BUF_INIT(PEER_MESSAGE_MAX), \
                   BUF_INIT(KIB)})

/* `env` is added to the sandbox's own variables. */
int peer_start_inside(const struct sandbox *sandbox, const struct strv *argv,
                      const struct strv *env, struct peer **out, struct err *e);

/* `env` is all that it gets. */
int peer_start_on_host(const struct strv *argv, const struct strv *env, struct peer **out,
                       struct err *e);

void peer_hear(struct peer *peer, bool is_stderr, struct span bytes);

/* Takes the message, and never waits. */
int peer_send(struct peer *peer, json_t *message, struct err *e);

/* Returns 1 with a message, or 0 when it is worth looking at the clock. A server inside is waited
 * for under the vigil. After any failure but a cancel, the peer is of no more use. */
int peer_receive(struct peer *peer, struct vigil *vigil, int64_t deadline_ms,
                 const struct cancel *cancel, struct jsonrpc_message *out, struct err *e);

/* Adds to the message what the server last said, if it said anything. */
int peer_quote(const struct peer *peer, struct err *e);

/* Asks the server to exit, so that several may do so at once. Both take NULL. */
void peer_close(struct peer *peer);

/* Gives it a moment to exit, then a signal, and then kills it with all that it started. */
void peer_free(struct peer *peer);
