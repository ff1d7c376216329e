/*
 * sandbox.h - a sandbox, from its client's side: start or join one, and leave it.
 *
 * exec.h and files.h work in it. Every call blocks and takes a cancel token. Each has a connection
 * to itself, so any number of threads may make them at once. Nothing that comes back is trusted.
 */
#pragma once

#include <sys/types.h>

#include "runtime/lease.h"
#include "runtime/spec.h"
#include "sandbox/gate.h"

/* The sandbox itself is gone. Any other failure is that of one operation. */
#define SANDBOX_LOST (-ESHUTDOWN)

/* Whether a failure would be the next operation's too: that loss, or a cancel. */
static inline bool sandbox_is_fatal(int code) {
    return code == SANDBOX_LOST || cancel_is_cause(code);
}

/* `hutch keeper` finds its lease here. */
#define SANDBOX_KEEPER_COMMAND "keeper"
#define SANDBOX_LEASE_FD 3

struct sandbox {
    struct started started;
    struct guest_info guest;
    struct buf greeting; /* what those two point into */
    struct notifier notifier;
    struct observer observer; /* the client's to set; as the notifier, it hears from the stop */
    const char *user; /* the client's to set, for operations as another user: guest/account.h */
    int lease;
    pid_t keeper; /* 0 unless it is our child */

    bool is_joined;           /* another client started it, and has prepared it */
    struct gate_spec network; /* then: as that one set it up, less the secrets' values */
    struct buf network_bytes;
    bool goes_on; /* since this client has left */
};

/* The notifier's context must outlive the sandbox: it hears from any call, and from the stop. */
int sandbox_start(const struct spec *spec, const struct notifier *notifier,
                  const struct cancel *cancel, struct sandbox **out, struct err *e);

/* Takes a share in the sandbox whose keeper listens there. Fails with ACCORD_REFUSED, with
 * LEASE_FOREIGN, with LEASE_NOT_NOW, or with -ENOENT if there is no such socket. */
int sandbox_join(const char *socket_path, const struct wish *wish, const struct notifier *notifier,
                 const struct cancel *cancel, struct sandbox **out, struct err *e);

/* Where this sandbox has a path that is given as in one of our own, if it lies in GUEST_FOLDER; any
 * other is as it is. The caller frees it. */
char *sandbox_own_path(const struct sandbox *sandbox, const char *path);

void sandbox_tell_keeper(const struct sandbox *sandbox, enum lease_verb verb);

/* As sandbox_end(), but it goes on even with no client. */
int sandbox_leave_running(struct sandbox *sandbox, struct err *e);

/* Gives up this client's share, and passes on the keeper's last notices and records. If it was the
 * last share, returns once the sandbox is gone. */
void sandbox_end(struct sandbox *sandbox);

/* The same, if need be, and frees it. */
void sandbox_stop(struct sandbox *sandbox);

static inline void sandbox_drop(struct sandbox **sandbox) {
    sandbox_stop(*sandbox);
}

/* Passes on the body of a FRAME_NOTICE, on the calling thread and never on two at once. */
void sandbox_notify(const struct sandbox *sandbox, struct span body);

/* For when the keeper has hung up: fails with SANDBOX_LOST, and the reason. */
int sandbox_explain_loss(const struct sandbox *sandbox, struct err *e);
