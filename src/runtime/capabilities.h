/*
 * capabilities.h - the most that the guest is started with; a pod gets less. guest/identity.h says
 * what commands get of it.
 */
#pragma once

/* The most that a command has: enough to own and change the sandbox's files, become another user,
 * signal its processes, and listen on low ports. */
#define COMMAND_CAPABILITIES(X) \
    X(CHOWN) X(DAC_OVERRIDE) X(FOWNER) X(KILL) X(SETGID) X(SETUID) X(NET_BIND_SERVICE)

/* Process 1 also sets up the sandbox's loopback, and takes capabilities from commands for good. */
#define SANDBOX_CAPABILITIES(X) COMMAND_CAPABILITIES(X) X(NET_ADMIN) X(SETPCAP)
