/*
 * folder.h - one folder of a snapshot, as a git tree.
 *
 * What git cannot say is in a blob named .hutch-notes, which most folders do without. Its records
 * each end in a NUL:
 *
 *     umask 002      the modes are what this leaves of 666, or with git's x bit of 777; else 022
 *     600 NAME       a mode that is not
 *     ignored NAME   or excluded, large, special, unreadable: something that is not stored
 *
 * A project's own name that starts like the blob's gets a "~" at its end. Equal folders have equal
 * ids. Here, unlike in tree.h, the node of a folder has the id of its tree.
 */
#pragma once

#include "snapshot/vault/tree.h"

struct item {
    struct span name;
    struct node node;
};

/* Starts zeroed. The items are in the byte order of their names. */
struct folder {
    struct item *items;
    size_t count;
    char *tree, *notes;  /* what the names of one that was read point into */
    struct oid notes_id; /* if it has notes */
};

void folder_drop(struct folder *folder);

/* The name is borrowed. */
void folder_add(struct folder *folder, struct span name, struct node node);

/* NODE_ABSENT if there is none. */
struct node folder_find(const struct folder *folder, struct span name);

/* `out` starts zeroed. */
int folder_read(struct vault *vault, const struct oid *id, struct folder *out, struct err *e);

/* Uses up the items. */
int folder_write(struct vault *vault, struct folder *folder, struct oid *out, struct err *e);

static inline int name_compare(struct span a, struct span b) {
    int order = memcmp(a.ptr, b.ptr, MIN(a.len, b.len));
    return order != 0 ? order : (a.len > b.len) - (a.len < b.len);
}

bool name_is_valid(struct span name);
