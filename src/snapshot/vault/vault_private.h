/*
 * vault_private.h - the vault as the other files of this folder see it.
 */
#pragma once

#include "snapshot/vault/packs.h"

struct vault {
    char *project, *folder;
    int dir_fd;
    int lock_fd; /* shared by all who have the vault open */
    struct packs packs;
    struct pack_writer writer;
};

/* Puts a failure of pack.h or packs.h into words, and returns it. Any thread may. */
int vault_fail(const struct vault *vault, int code, struct err *e);

/* -EBADMSG if the object is damaged, missing or of another type. */
int vault_read_object(struct vault *vault, enum object_type type, const struct oid *id,
                      struct buf *out, struct err *e);
int vault_write_object(struct vault *vault, enum object_type type, struct span content,
                       struct oid *out, struct err *e);

/* F_RDLCK waits. F_WRLCK does not, and leaves the shared lock if it fails. */
int vault_lock(const struct vault *vault, short type);

/* Removes the vault's folder, so that nobody ever finds a part of it. */
int vault_remove(struct vault *vault, uint64_t *freed_bytes, struct err *e);
