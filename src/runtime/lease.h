/*
 * lease.h - how a client gets a share in a sandbox that is running, and what it may then say.
 *
 * A joiner connects to the keeper's socket and sends a FRAME_HELLO with a `joining`. It is answered
 * with FRAME_END and the reason, or with the sandbox's network in a FRAME_GATE and the greeting
 * that the first client got. The connection is then a lease like that client's. When a client has
 * shut its end, the keeper's last frame is FRAME_CLOSE if the sandbox goes on without it.
 */
#pragma once

#include "gate/accord.h"
#include "wire/message.h"

#define LEASE_SPELL(number) #number
#define LEASE_DIALECT_OF(wire) "hutch " HUTCH_VERSION ", protocol " LEASE_SPELL(wire)
#define LEASE_DIALECT LEASE_DIALECT_OF(WIRE_VERSION)

/* The keeper is of another version. */
#define LEASE_FOREIGN (-EPROTONOSUPPORT)

/* The sandbox is still being prepared, or is on its way out. */
#define LEASE_NOT_NOW (-EAGAIN)

struct joining {
    const char *dialect; /* in every version, this comes first */
    struct wish wish;
};

bool joining_code(struct codec *c, struct joining *m);

/* The body of a FRAME_CONTROL on a lease, as a u32. There is no answer. */
enum lease_verb {
    LEASE_ADMIT = 1, /* a workspace is ready: others may join */
    LEASE_STAY,      /* go on when the last client has left */
    LEASE_END,       /* end now, for every client */
};
