/*
 * inventory.h - what a scan of the project's copy found, kept in the scratch folder so that the
 * next can tell what has changed. Losing one costs only time.
 */
#pragma once

#include "fs/scan.h"

struct stock {
    const char *path;
    uint32_t kind, mode;     /* as in a scan_entry */
    struct scan_stamp stamp; /* zeroed if it cannot be relied on */
};

struct inventory {
    struct buf bytes;
    struct stock *items; /* these point into the bytes, once indexed */
    size_t count;
};

#define INVENTORY_INIT ((struct inventory){.bytes = BUF_INIT(1024 * MIB)})

void inventory_drop(struct inventory *inventory);

/* Add in any order, and then index, which sorts as a scan does. */
void inventory_add(struct inventory *inventory, struct stock stock);
void inventory_index(struct inventory *inventory);

const struct stock *inventory_find(const struct inventory *inventory, const char *path);

/* Reads and indexes. -ESTALE if there is none of that name. */
int inventory_load(struct inventory *inventory, const char *scratch, const char *name,
                   struct err *e);

/* Keeps it if there is room, at the cost of the oldest others. */
void inventory_save(const struct inventory *inventory, const char *scratch, const char *name);
void inventory_discard(const char *scratch, const char *name);
