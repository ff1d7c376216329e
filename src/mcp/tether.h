/*
 * tether.h - hutch again, as the parent of a server on the host, so that the server and all that
 * it starts end with the client, however the client ends.
 */
#pragma once

/* `hutch tether PROGRAM [ARG...]` finds its lease here: a socket that only the client holds. */
#define TETHER_COMMAND "tether"
#define TETHER_LEASE_FD 3

/* Once its stdin has closed a server has this long to exit, and as long again after SIGTERM. */
#define TETHER_GRACE_MS 1000

/* Runs `argv` in / with this process's stdio and variables, and returns its status. */
int tether_main(char *const argv[]);
