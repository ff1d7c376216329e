/*
 * hello.h - the server's name in a TLS client's first message. No I/O; nothing is trusted.
 */
#pragma once

#include "core/span.h"
#include "wire/network.h"

#define HELLO_MAX (32 * KIB)

/* `in` is all that the client has sent, in any number of records. Sets `name` to "" if it names no
 * server. Fails with -EAGAIN if more is needed, -EMSGSIZE, or -EPROTO, also for two names. */
int hello_parse(struct span in, char name[NETWORK_NAME_MAX + 1]);
