/*
 * program.h - a program that runs in a sandbox beside other calls, for as long as it is held.
 *
 * Its output is dealt with only during program_wait(), and it stalls after a window of that. It
 * neither watches the gate nor makes the sandbox count as busy: a caller that waits on it holds a
 * vigil for that. One thread at a time may use it, and it may outlive its sandbox.
 */
#pragma once

#include "sandbox/request.h"

struct program {
    struct request request;
    struct buf input; /* not yet sent */
    bool closes_input;

    bool ended;
    struct err failure;      /* once ended: its code is 0 if there is a reply */
    struct exec_reply reply; /* with the exit status */
};

/* It always has input. That it cannot be run is learnt later, as its failure. */
int program_start(const struct sandbox *sandbox, struct exec_request request, struct output output,
                  struct program **out, struct err *e);

/* Kills it and all its descendants, unless it has ended. Takes NULL. */
void program_free(struct program *program);

/* Waits once, and passes on what came. Returns 1 if anything did, the end included, and 0 at the
 * deadline. It fails with the program's failure, which may be SANDBOX_LOST, and with -EPIPE if the
 * program had exited before the call. A cancel leaves the program running. */
int program_wait(struct program *program, int64_t deadline_ms, const struct cancel *cancel,
                 struct err *e);

/* Readable when program_wait() would not block. */
static inline int program_fd(const struct program *program) {
    return program->request.channel.fd;
}

/* Never waits. False, with nothing added, if more than WIRE_MESSAGE_MAX would be waiting. */
bool program_queue(struct program *program, struct span bytes);

/* After what is queued. */
void program_close_input(struct program *program);

/* Signals it and all its descendants, and kills what is left after the grace. Does not wait. */
void program_signal(struct program *program, int number, int64_t grace_ms);
