/*
 * store.h - the user's conversations: one SQLite file, in a folder that only they can enter.
 *
 * Any number of processes and threads share it, each through a struct store of its own.
 * scribe.h writes to it, catalog.h finds and removes, and chronicle.h reads.
 */
#pragma once

#include "store/database.h"

struct store {
    struct database db;
    char *holds_path;
    int holds_fd; /* see hold.h; -1 until it is needed */
};

enum store_access {
    STORE_READ,   /* also from a disk that is full or read-only */
    STORE_CHANGE, /* these two give -ENOENT if there is no store */
    STORE_CREATE,
};

/* Why the user can have no store, as in a container that gives them no home; or NULL. One that
 * exists, or whose place was chosen with HUTCH_HOME, is left to fail in store_open(). */
char *store_find_excuse(void);

/* `cancel` and `notifier` are kept in `db`. */
int store_open(enum store_access access, const struct cancel *cancel,
               const struct notifier *notifier, struct store **out, struct err *e);

void store_drop(struct store **store);
