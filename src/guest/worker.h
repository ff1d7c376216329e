/*
 * worker.h - the process that serves an operation.
 *
 * It is the user, exactly as the shell is, and is written as plain blocking code. Whatever goes
 * wrong in it ends that operation alone. A fork and an exit cost more than a small operation, so
 * after one that went well and left nothing behind, it stays for the next of the sandbox's user.
 */
#pragma once

#include <signal.h>

#include "guest/setup.h"
#include "wire/frame.h"

/* Sent to a worker whose caller has gone. One that only reads dies of it; the others block it,
 * learn the news from their socket, and leave things in order. */
#define WORKER_ABANDONED SIGIO

/* The frame by which a worker tells process 1, just before FRAME_END, that it stays. */
#define WORKER_STAYS FRAME_HELLO

#define WORKER_FD 3

/* Moves `fd` to WORKER_FD, lets go of all else that process 1 holds, above all the host's stream,
 * goes back to the usual limit on descriptors, and blocks every signal. */
bool worker_isolate(int fd, const struct place *place);

/* To be called straight after fork(), with the worker's end of its socket. It gets ready, and then
 * waits to be given operations. */
_Noreturn void worker_main(int fd, const struct place *place);
