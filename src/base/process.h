/*
 * process.h - start a program on the host. No shell is ever involved.
 */
#pragma once

#include <sys/types.h>

#include "core/err.h"

#define PROCESS_FDS 4

struct process {
    const char *program; /* searched for in PATH unless it has a slash */
    char *const *argv;
    int fds[PROCESS_FDS]; /* become its 0, 1, 2 and 3; -1 for /dev/null. All others are closed */
    bool new_session;     /* out of reach of the terminal's signals */
    char *const *env;     /* NULL for this process's, less what is withheld */
};

/* No process that is started from now on inherits this variable. It stays in our own environment,
 * which no thread may change while another could be reading it. */
void process_withhold(const char *name);

/* For a protocol: moves stdin and stdout to new descriptors, and leaves /dev/null and a copy of
 * stderr in their places, so that nothing else in the process or its children can touch them. */
bool process_take_stdio(int *in_fd, int *out_fd);

/* Lets this process have so many descriptors, or as many as it may. Returns how many it can have.
 */
uint64_t process_raise_file_limit(uint64_t wanted);

int process_start(const struct process *process, pid_t *out, struct err *e);

/* A child has a copy of every descriptor until it runs its program. This waits for those that other
 * threads are starting, so that a lock which was given up by closing its file is free. */
void process_await_starts(void);

/* Returns the status as a shell reports it: 128 + N after signal N. */
int process_wait(pid_t pid);
