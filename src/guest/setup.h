/*
 * setup.h - make a freshly started sandbox a place to work in, whatever its image.
 */
#pragma once

#include "core/buf.h"
#include "core/err.h"
#include "guest/expendable.h"
#include "guest/identity.h"
#include "guest/network.h"

#define PLACE_DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Zeroed for process 1 of a sandbox of our own; otherwise see lodger.h. */
struct lodging {
    const char *folder;
    bool leaves_running; /* what is in the background outlives the stream */
};

/* What workers need to know of the sandbox. */
struct place {
    struct lodging lodging;
    const char *workspace, *scratch, *spills; /* as GUEST_WORKSPACE and the like */
    int64_t lease_ms;
    struct identity user;
    const char *shell; /* NULL if the image has none */
    int sudo_listener;
    struct expendable expendable;
    struct rlimit descriptors;
};

/* Acts on the host's greeting, and encodes the answer to it. The place has its lodging already.
 * Unless that is a lodger's, this process and all that it starts are then under the seccomp filter.
 */
int setup_run(struct span hello, struct network *network, struct place *place, struct buf *answer,
              struct err *e);
