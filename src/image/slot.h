/*
 * slot.h - one layer in the store, held so that it stays; or a folder in which one is being made.
 */
#pragma once

#include "image/plot.h"

#define SLOT_NAME_LEN 16

struct slot {
    char name[SLOT_NAME_LEN + 1];
    int fd; /* its folder, locked */
    bool is_draft;
    char digest[DIGEST_SIZE]; /* of its tar */
    uint64_t bytes;
};

#define SLOT_INIT ((struct slot){.fd = -1})

/* Lets go. A draft is then litter, for image_collect(). */
void slot_drop(struct slot *slot);

/* Returns 0 if the store has the layer, or 1 with a draft for the caller to fill. While another is
 * making it, this waits. NULL asks for a draft whose digest is not known yet. */
int slot_claim(struct slot *slot, const char *digest, const struct cancel *cancel, struct err *e);

/* Fills a draft from a tar, whose digest must be the one that was claimed. */
int slot_unpack(struct slot *slot, struct source source, struct budget *budget,
                const struct cancel *cancel, struct err *e);

/* For filling a draft in another way: before, and after. */
int slot_begin(struct slot *slot, struct budget *budget, struct plot **out, struct err *e);
int slot_end(struct slot *slot, struct plot *plot, struct err *e);

/* Moves a draft that has been filled into the store. */
int slot_commit(struct slot *slot, struct err *e);

/* Adds what plot_finish() has said of it. */
int slot_read_implied(const struct slot *slot, struct buf *out, struct err *e);
