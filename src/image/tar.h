/*
 * tar.h - read a tar that may be compressed, and take the digest of the tar itself.
 *
 * Nothing in it is trusted, and nothing is written here. Sizes are held to limits.h.
 */
#pragma once

#include <stdatomic.h>
#include <sys/stat.h>

#include "image/digest.h"
#include "image/source.h"

/* What all the tars of one image have come to, on any number of threads. */
struct budget {
    atomic_uint_least64_t bytes, entries;
};

/* -EFBIG once it is past a limit. */
int budget_spend(struct budget *budget, uint64_t bytes, uint64_t entries, struct err *e);

/* Its texts last until the next. */
struct tar_entry {
    const char *path;
    const char *target; /* of either kind of link */
    bool is_hard_link;
    mode_t mode; /* with the type */
    struct timespec mtime;
    uint64_t size;
};

struct tar;

/* The digest will be of the same algorithm as `like`, which is empty if there is none to expect. */
int tar_open(struct source source, const char *like, struct budget *budget,
             const struct cancel *cancel, struct tar **out, struct err *e);
void tar_drop(struct tar **tar);

/* Returns 1 with an entry, or 0 once the source has been read to its very end. */
int tar_next(struct tar *tar, struct tar_entry *out, struct err *e);

/* Returns 1 with a piece of the entry's content and its place within the entry's size, or 0. */
int tar_read(struct tar *tar, struct span *out, uint64_t *offset, struct err *e);

/* Once tar_next() has returned 0. Returns the size, unpacked. */
uint64_t tar_finish(struct tar *tar, char digest[DIGEST_SIZE]);
