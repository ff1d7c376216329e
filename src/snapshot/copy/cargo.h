/*
 * cargo.h - the items that make a copy of the project, or bring one up to date.
 */
#pragma once

#include "base/notice.h"
#include "parcel/pack.h"
#include "snapshot/copy/veil.h"

/* What the paths that no snapshot stores may take together. Repositories may take as much again. */
#define CARGO_BUDGET ((struct bulk){.count = 300000, .bytes = (uint64_t)2 << 30})

struct cargo {
    struct vault *vault;
    const struct veil *veil;
    const struct notifier *notifier;
    const struct cancel *cancel;
    const struct changes *changes; /* from what the copy holds to what it shall */

    /* For a whole copy: its snapshot, and one of the host that was just taken. */
    struct oid tree, host_tree;
};

/* Both are for struct delivery, with a struct cargo as context. The second adds what only the host
 * has: times, the one-way paths and the repositories. */
int cargo_produce_changes(void *context, struct parcel_sink sink, struct err *e);
int cargo_produce_all(void *context, struct parcel_sink sink, struct err *e);

/* As pack() and pack_measure(), for a real path on the host with no link on the way. What is not
 * there is no failure. */
int cargo_pack(const struct packer *packer, const char *path, const char *as, struct err *e);
struct bulk cargo_measure(const struct packer *packer, const char *path, const char *as);

/* Whether the snapshot has the folder that the path would lie in. */
bool cargo_has_folder_for(struct vault *vault, const struct oid *tree, const char *path);

/* Takes `bulk` out of `budget`, unless it does not fit. */
bool cargo_spend(struct bulk *budget, struct bulk bulk);
