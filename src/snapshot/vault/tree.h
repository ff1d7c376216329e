/*
 * tree.h - a snapshot is the id of a tree in the vault. This reads, compares and edits them.
 *
 * Beyond what git keeps, a tree has every permission bit, empty folders, and a mark for each thing
 * that was there but was not stored. Paths are relative bytes, with no ".", ".." or ".git" in them.
 * The work of each function grows with what differs, and not with the tree.
 */
#pragma once

#include "snapshot/vault/vault.h"

enum node_kind {
    NODE_ABSENT,
    NODE_FILE,
    NODE_LINK,
    NODE_FOLDER,
    NODE_OMITTED, /* something is there, and nothing is known of it or of what it holds */
};

enum omission {
    OMITTED_IGNORED,  /* by an ignore file */
    OMITTED_EXCLUDED, /* hidden, private, or covered by a volume */
    OMITTED_LARGE,    /* a file or a tree over a limit */
    OMITTED_SPECIAL,  /* a socket, a FIFO or a device */
    OMITTED_UNREADABLE,
};

/* Members that do not apply are zero. */
struct node {
    enum node_kind kind;
    uint16_t mode; /* of a file or a folder: at most 0777 */
    enum omission why;
    struct oid id; /* of a file's content or a link's target */
};

bool node_equal(const struct node *a, const struct node *b);

static inline bool node_is_stored(const struct node *node) {
    return node->kind != NODE_ABSENT && node->kind != NODE_OMITTED;
}

/* A FIFO, a socket or a device holds nothing, so to remove one loses nothing. */
static inline bool node_is_special(const struct node *node) {
    return node->kind == NODE_OMITTED && node->why == OMITTED_SPECIAL;
}

/* Whether it is left out, and may hold anything. */
static inline bool node_is_opaque(const struct node *node) {
    return node->kind == NODE_OMITTED && !node_is_special(node);
}

struct change {
    char *path;
    struct node before, after;
};

/* Starts zeroed. */
struct changes {
    struct change *items;
    size_t count;
};

void changes_add(struct changes *changes, const char *path, struct node before, struct node after);
void changes_drop(struct changes *changes);

/* Whether a tree may hold this path. */
bool tree_path_is_valid(struct span path);

int tree_empty(struct vault *vault, struct oid *out, struct err *e);

/* NODE_ABSENT if nothing is there, and the omitted node for a path beneath one. */
int tree_find(struct vault *vault, const struct oid *tree, const char *path, struct node *out,
              struct err *e);

/* As tree_find(), for many paths: it keeps the folders that lead to the last one. */
struct finder *finder_new(struct vault *vault, const struct oid *tree);
int finder_find(struct finder *finder, const char *path, struct node *out, struct err *e);
void finder_drop(struct finder **finder);

/* Adds a change for every path whose node differs, in the order of parcel_compare_paths(): a
 * folder just before what it holds. All that a folder holds comes and goes with it, each path as a
 * change; but not where the other side is opaque, since nothing is known there. */
int tree_compare(struct vault *vault, const struct oid *from, const struct oid *to,
                 struct changes *out, struct err *e);

/* Sets each path to its `after`, in any order. A folder that is replaced takes its content along,
 * and one that stays a folder keeps it. -EINVAL if a path is invalid or ends up in no folder. */
int tree_edit(struct vault *vault, const struct oid *tree, const struct changes *changes,
              struct oid *out, struct err *e);
