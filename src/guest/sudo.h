/*
 * sudo.h - `sudo` inside: the guest under that name, asking process 1 to run a command.
 *
 * No program can gain privileges here, so a real sudo could not work. This one asks no password,
 * and is a convenience, not a boundary. identity.h says what its root is.
 */
#pragma once

#include "guest/setup.h"
#include "wire/message.h"

#define SUDO_FOLDER GUEST_FOLDER "/bin"
#define SUDO_SOCKET GUEST_SCRATCH "/sudo"

/* The shim sends the size of a request, with its stdio and its directory; then the request; then a
 * byte for each signal that it gets. It is answered with one byte, the status. */
struct sudo_request {
    struct strv argv, env;
    uint32_t umask;
};

static inline bool sudo_request_code(struct codec *c, struct sudo_request *m) {
    codec_strv(c, &m->argv);
    codec_strv(c, &m->env);
    return codec_u32(c, &m->umask);
}

/* sudo_shim.c. Returns the exit status. */
int sudo_main(char **argv);

/* sudo_service.c. Puts the shim in place, and returns the socket that it will call. Only this
 * user can connect to it. */
int sudo_install(const struct guest_setup *setup, const struct identity *user, struct err *e);

/* Takes a call on that socket, and forks a process to serve it. */
void sudo_accept(int listener, const struct place *place);
