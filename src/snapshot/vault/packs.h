/*
 * packs.h - the packs of one vault, which other processes add to and merge meanwhile.
 *
 * A pack is removed only once another has its objects on the disk, and one that is open stays
 * readable. These fail as those of pack.h do.
 */
#pragma once

#include "snapshot/vault/pack.h"

struct packs {
    int dir_fd;
    struct pack *items; /* the one with the most objects first */
    size_t count;
};

void packs_drop(struct packs *packs);

/* Catches up with the folder. A pack that is not whole is passed over. */
int packs_refresh(struct packs *packs);

/* As of the last refresh. Any number of threads may ask at once. */
bool packs_have(const struct packs *packs, const struct oid *id);

/* The same, quicker for objects that were stored together. `*last`, at first 0, is where to start.
 */
bool packs_have_near(const struct packs *packs, const struct oid *id, size_t *last);

/* -ENOENT if no pack has it. A damaged object is removed, so that it can be stored anew. */
int packs_read(struct packs *packs, const struct oid *id, enum object_type *type, struct buf *out);

/* Merges the small packs once there are many, and removes what killed writers left. */
int packs_tidy(struct packs *packs);

int packs_sync(struct packs *packs);

/* Leaves one copy of each of these objects, and nothing else. Only for the vault's sole user. */
int packs_keep_only(struct packs *packs, struct oid_map *kept);

/* What the folder's files take. */
uint64_t packs_bytes(const struct packs *packs);

/* Gives back the memory that searching has taken. */
void packs_rest(const struct packs *packs);
