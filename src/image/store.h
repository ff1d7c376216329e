/*
 * store.h - the images that the native runtime starts from, unpacked in the user's data folder.
 *
 * Each layer is a folder in the form that overlayfs mounts with `userxattr`: a whiteout is a device
 * 0:0, and an opaque folder has user.overlay.opaque. All files are the user's. Any number of
 * processes share the store, and may be killed at any moment. What an image holds is not trusted.
 */
#pragma once

#include "base/cancel.h"
#include "base/notice.h"
#include "core/strv.h"

#define IMAGE_LAYERS_MAX 127

struct image {
    char *id;           /* "sha256:" and the digest of its config */
    char *folder;       /* that holds the layers */
    struct strv layers; /* their names in it, the lowest first; one may occur twice */
    struct strv env;
    int hold; /* while this is open, nothing of the image is removed */
};

#define IMAGE_INIT ((struct image){.hold = -1})

void image_drop(struct image *image);

/* By a name as the user writes it, or by an id. -ENOENT if the store has none. Its cost does not
 * grow with the image's size, and it loads no library. */
int image_open(const char *name, struct image *out, struct err *e);

/* Keeps an image, even with no name, for as long as the folder `owner` exists. */
int image_pin(const struct image *image, const char *owner, struct err *e);

/* Removes what no name, pin or hold needs, and what dead processes have left half made. */
int image_collect(uint64_t *freed_bytes, struct err *e);

/* Bytes that are pulled, as by http_read(): 1 with a piece, or 0 at the end. */
struct image_source {
    int (*read)(void *context, struct span *out, struct err *e);
    void *context;
};

/* An image on its way into the store. The layers that it has or adds stay until it is dropped. */
struct intake;

/* Takes the config's JSON. Fails if it is malformed, over a limit, or for another platform. */
int intake_begin(struct span config, const struct notifier *notifier, struct intake **out,
                 struct err *e);
void intake_drop(struct intake **intake);

size_t intake_layer_count(const struct intake *intake);

/* Returns 1 if the caller must add that layer, or 0 if the store has it. While another process is
 * adding it, this waits. */
int intake_claim_layer(struct intake *intake, size_t index, const struct cancel *cancel,
                       struct err *e);

/* Unpacks a tar, which may be in gzip or zstd. The layer enters the store only if the source has
 * been read to its end with no failure, and the tar has the digest that the config gives. After a
 * failure it may be tried again. */
int intake_add_layer(struct intake *intake, size_t index, struct image_source source,
                     const struct cancel *cancel, struct err *e);

/* Gives the image this name, which another may have had. */
int intake_finish(struct intake *intake, const char *name, struct err *e);

/* From the output of `docker save`, an OCI layout as a tar or a folder, or a tar of a root. "-" is
 * standard input. */
int image_import(const char *path, const char *name, const struct notifier *notifier,
                 const struct cancel *cancel, struct err *e);
