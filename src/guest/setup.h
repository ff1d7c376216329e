/*
 * setup.h - make a freshly started sandbox a place to work in, whatever its image.
 */
#pragma once

#include "core/buf.h"
#include "core/err.h"
#include "guest/expendable.h"
#include "guest/identity.h"
#include "guest/network.h"

/* What workers need to know of the sandbox. */
struct place {
    struct identity user;
    const char *shell; /* NULL if the image has none */
    int sudo_listener;
    struct expendable expendable;
    struct rlimit descriptors;
};

/* Acts on the host's greeting, and encodes the answer to it. On success this process, and so all
 * that it will start, is under the seccomp filter. */
int setup_run(struct span hello, struct network *network, struct place *out, struct buf *answer,
              struct err *e);
