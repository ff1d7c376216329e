/*
 * landing.h - makes the project on the host go from one snapshot to another.
 *
 * The snapshots may have been shaped by a hostile sandbox, which may still be running. All is done
 * beneath the project's descriptor, and no link is followed. A journal in the vault's folder lets a
 * landing that was cut short be finished or taken back.
 */
#pragma once

#include "snapshot/vault/tree.h"

struct landing {
    struct oid from; /* a snapshot of the project that was just taken */
    struct oid to;
    char *note; /* the caller's own, kept in the journal; may be NULL */
};

void landing_drop(struct landing *landing);

/* One landing at a time in a project. Waits for it, and returns a descriptor to close. */
int landing_lock(struct vault *vault, struct err *e);

/* Writes nothing if a path that it would change is no longer as `from` has it, or cannot be
 * written: those are added to `conflicts`, and it fails with -ESTALE. After any failure what was
 * written is reverted, and the journal stays only if that fails too. After a success it stays until
 * landing_close(), so that the caller can first note what was done.
 *
 * A folder that `to` lacks stays if it holds what no snapshot shows, such as a repository. Of what
 * is not stored only a FIFO or the like is ever removed, and that cannot be taken back. */
int landing_run(struct vault *vault, const struct landing *landing, struct strv *conflicts,
                struct err *e);

/* Returns 1 with a landing that was not closed, or 0. */
int landing_find(struct vault *vault, struct landing *out, struct err *e);

enum landing_way {
    LANDING_FINISH,
    LANDING_TAKE_BACK,
};

/* As landing_run(), for the one that was found. A path may be as either snapshot has it. With
 * `force` any other is left as it is, and still named in `conflicts`. */
int landing_resume(struct vault *vault, enum landing_way way, bool force, struct strv *conflicts,
                   struct err *e);

int landing_close(struct vault *vault, struct err *e);
