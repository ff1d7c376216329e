/*
 * patch.h - changes as a patch that `git apply` accepts.
 */
#pragma once

#include "snapshot/vault/tree.h"

enum patch_part {
    PATCH_HEADER,
    PATCH_HUNK,
    PATCH_CONTEXT,
    PATCH_ADDED,
    PATCH_REMOVED,
    PATCH_BINARY,
};

/* Hears whole lines, whose bytes are untrusted. Returning a failure stops the patch with it. */
struct patch_sink {
    int (*write)(void *context, enum patch_part part, struct span line, struct err *e);
    void *context;
};

#define PATCH_NAME_BINARIES 1U /* in one line each: for reading, and not for applying */
#define PATCH_ALL_TEXT 2U      /* the patch is UTF-8 with no NUL: any other file counts as binary */

/* Leaves out what a patch cannot say: folders, omitted nodes, modes but for the x bit, and paths
 * that git takes for ".git". Holds one file at a time in memory, as it was and as it is. */
int patch_write(struct vault *vault, const struct changes *changes, unsigned flags,
                struct patch_sink sink, struct err *e);
