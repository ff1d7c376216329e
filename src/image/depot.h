/*
 * depot.h - the store's folder, and the lock under which anything in it is made, moved or judged.
 *
 *   store.json        the version of this layout
 *   names/NAME        a symbolic link whose text is an id's hex. "+" stands for "/"
 *   pins/HEX.RANDOM   a symbolic link to the folder that needs that image
 *   images/HEX        a record in JSON: layers, env, config, size, created
 *   layers/SHORT/     fs/, the files; note.json, its digest and size; implied, as in plot.h
 *   tmp/SHORT/        a layer on its way in or out
 *
 * Whoever uses a record or a layer holds flock(LOCK_SH) on it, and whoever works in tmp/ holds
 * LOCK_EX, so what a dead process had is free at once. Each of these is taken under the depot's
 * lock, which is held only for moments. Removing an image needs no free space.
 */
#pragma once

#include "base/json.h"
#include "core/strv.h"

#define DEPOT_VERSION 1
#define DEPOT_LAYER_FILES "fs"

enum depot_access {
    DEPOT_READ,   /* -ENOENT if there is no store */
    DEPOT_CHANGE, /* likewise */
    DEPOT_CREATE,
};

struct depot {
    char *path;
    int fd;
};

#define DEPOT_INIT ((struct depot){.fd = -1})

/* It is locked until it is dropped. */
int depot_open(enum depot_access access, struct depot *depot, struct err *e);
void depot_drop(struct depot *depot);

/* Adds the names in one of its folders, sorted. */
int depot_list(const struct depot *depot, const char *folder, struct strv *out, struct err *e);

/* Opens a record or a folder and locks it, or fails at once with -EWOULDBLOCK. Returns the fd. */
int depot_hold(const struct depot *depot, const char *folder, const char *name, int how,
               struct err *e);

int depot_load(int dir_fd, const char *path, json_t **out, struct err *e);

/* Both replace the file in one step. */
int depot_save(const struct depot *depot, const char *path, const json_t *value, struct err *e);
int depot_link(const struct depot *depot, const char *path, const char *text, struct err *e);

/* The text of a link, or NULL. The caller frees it. */
char *depot_read_link(const struct depot *depot, const char *folder, const char *name);

/* The file in names/ for an image's name as the user writes it. */
int depot_name_file(const char *name, char **out, struct err *e);

/* Adds the fix to a failure that is the file system's. */
int depot_explain(struct err *e);
