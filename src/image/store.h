/*
 * store.h - the images that the native runtime starts from, unpacked in the user's data folder.
 *
 * Each layer is a folder in the form that overlayfs mounts with `userxattr`: a whiteout is a device
 * 0:0, and an opaque folder has user.overlay.opaque. All files are the user's. Any number of
 * processes share the store, and may be killed at any moment. What an image holds is not trusted.
 */
#pragma once

#include "base/cancel.h"
#include "base/json.h"
#include "base/notice.h"
#include "core/strv.h"

/* Of an image's own. The store may put one more on top: see mend.h. */
#define IMAGE_LAYERS_MAX 127

/* So many of its first digits will do for an id. */
#define IMAGE_SHORT_ID_LEN 12

struct image {
    char *id;     /* "sha256:" and the digest of its config */
    char *folder; /* that holds the layers */
    struct strv
        layers; /* their paths in it, 19 bytes each, the lowest first; one may occur twice */
    struct strv env;
    json_t *config; /* User, WorkingDir and Entrypoint, as the image has them; NULL if not kept */
    int hold;       /* while this is open, nothing of the image is removed */
};

#define IMAGE_INIT ((struct image){.hold = -1})

void image_drop(struct image *image);

/* By a name as the user writes it, or by an id. -ENOENT if the store has none. Its cost does not
 * grow with the image's size, and it loads no library. */
int image_open(const char *name, struct image *out, struct err *e);

/* Keeps an image, even with no name, for as long as the folder `owner` exists. An owner has one. */
int image_pin(const struct image *image, const char *owner, struct err *e);

/* Adds to the array an object for each name, and for each image that is kept with none. */
int image_list(json_t *images, struct err *e);

/* Takes each name away, or for an id all of that image's, and collects. -ENOENT if one is not
 * known, and then nothing is removed. */
int image_remove(const struct strv *names, const struct notifier *notifier, struct err *e);

/* Takes a name away, if it is there, and leaves the files to image_collect(). */
int image_unname(const char *name, struct err *e);

/* Removes what no name, pin or hold needs, and what dead processes have left half made. Adds
 * to `freed_bytes`, unless that is NULL. */
int image_collect(uint64_t *freed_bytes, struct err *e);

/* From the output of `docker save`, an OCI layout as a tar or a folder, or a tar of a root. "-" is
 * standard input. */
int image_import(const char *path, const char *name, const struct notifier *notifier,
                 const struct cancel *cancel, struct err *e);
