/*
 * inbox.h - the editor's messages, read on a thread of their own.
 *
 * So a signal, or the editor's leaving, ends whatever the relay is waiting for: a pull, a snapshot,
 * or the editor itself.
 */
#pragma once

#include <pthread.h>

#include "base/endpoint.h"

struct wrap_inbox {
    struct endpoint *endpoint;
    struct cancel signalled;
    struct cancel ended; /* by a signal, or since the editor has gone */

    int queue[2]; /* a pipe of whole structs; the first is readable while one is there */
    int room;     /* counts how many more may wait */
    int stop;
    pthread_t thread;
    bool is_open;
};

/* It must not move. */
int wrap_inbox_open(struct wrap_inbox *inbox, struct err *e);

/* Once no other thread uses the endpoint. */
void wrap_inbox_drop(struct wrap_inbox *inbox);

/* Never waits. */
bool wrap_inbox_take(struct wrap_inbox *inbox, struct jsonrpc_message *out);
