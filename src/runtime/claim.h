/*
 * claim.h - a keeper's proof of life, and its note of what to remove should it be killed.
 *
 * A claim is the file ID.lock in the user's runtime folder, locked for as long as its keeper
 * lives, beside the socket ID.sock. The kernel releases the lock however the keeper ends, so
 * whoever can take it knows that the owner is dead, with no guessing from pids or clocks.
 */
#pragma once

#include "core/err.h"

#define CLAIM_SOCKET_SUFFIX ".sock"

struct claim {
    char id[13];
    char *folder;
    char *lock_path, *socket_path;
    char *bypass_path; /* see docker/bypass.h */
    int lock;
};

#define CLAIM_INIT ((struct claim){.lock = -1})

int claim_take(struct claim *claim, struct err *e);

/* To be called before making anything that would outlast the keeper. Replaces any earlier note. */
int claim_note(const struct claim *claim, const char *runtime, const char *note, struct err *e);

/* What the note names is meant to outlast the keeper from now on. */
int claim_forget(const struct claim *claim, struct err *e);

/* Unless all is gone, the note stays for the next sweep. */
void claim_release(struct claim *claim, bool all_gone);

/* Calls `sweep` for each dead keeper's note, and removes the claim if it returns true. */
void claim_sweep(const struct claim *own,
                 bool (*sweep)(const char *id, const char *runtime, const char *note));
