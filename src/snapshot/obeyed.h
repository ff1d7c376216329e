/*
 * obeyed.h - which changes touch something that git or hutch takes orders from on the host.
 *
 * A live mount keeps those read-only. A copy cannot, so they are looked for as they land.
 */
#pragma once

#include "snapshot/vault/tree.h"

/* Adds the paths that are not in `out` yet. Goes by the project as it stands, so what the changes
 * themselves make into orders is found only once they have landed. `configs` are the real paths of
 * more files that hutch obeys. */
void obeyed_find(const char *project, const struct strv *configs, const struct changes *changes,
                 struct strv *out);
