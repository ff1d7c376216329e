/*
 * roots.h - bundles of the certificates that TLS clients believe, as PEM.
 *
 * Only certificates are ever copied, so a key that lies in the same file stays there.
 */
#pragma once

#include "core/buf.h"
#include "core/err.h"

#define ROOTS_MAX (8 * MIB)

/* Where distributions keep theirs. Ends with NULL. */
extern const char *const roots_usual_paths[];

/* Adds each whole certificate in `text` that the bundle lacks. Returns how many `text` has. */
size_t roots_add(struct buf *bundle, struct span text);

/* Fails unless the file is one that OpenSSL reads, with a certificate in it and none broken. */
int roots_add_file(struct buf *bundle, const char *path, struct err *e);

/* The bundle that the user's variables name, as for the curl program; or NULL. */
const char *roots_chosen_path(void);

/* Adds that one, or else this machine's, if it has any. */
void roots_add_system(struct buf *bundle);
