/*
 * plot.h - the folder that one layer is written in, and the only way to a place in it.
 *
 * Paths come from a tar that is not trusted. The kernel is never let follow a link: links are
 * followed here, as if the plot were the root. So nothing outside can be reached. Only one writer
 * may be at work in it.
 */
#pragma once

#include "core/buf.h"
#include "image/tar.h"

#define PLOT_OPAQUE "user.overlay.opaque"
#define PLOT_IMPLIED_MODE 0755

struct plot;

/* Makes the folder `name` in `dir_fd`. */
int plot_make(int dir_fd, const char *name, struct budget *budget, struct plot **out,
              struct err *e);
void plot_drop(struct plot **plot);

/* A name in a folder. */
struct spot {
    int folder; /* borrowed, until the next plot_find() */
    const char *name;
};

/* Makes `path` relative, with no "." or "..". Fails if it leads above the root. */
int plot_clean(const char *path, struct buf *out, struct err *e);

/* Finds where a clean path that is not empty would be. The folders on the way are made if need
 * be, and count as implied. The last component is not followed. */
int plot_find(struct plot *plot, const char *path, struct spot *out, struct err *e);

/* Has a folder at a clean path. It takes the entry's mode and time at the end. */
int plot_add_folder(struct plot *plot, const char *path, const struct tar_entry *entry,
                    struct err *e);

/* Has a folder hide what lower layers have in it. */
int plot_make_opaque(int dir_fd, const char *name, struct err *e);
bool plot_is_opaque(int dir_fd, const char *path);

/* Gives the folders their modes, and adds to `implied` the path of each that no entry described,
 * with a NUL, in strcmp() order. */
int plot_finish(struct plot *plot, struct buf *implied, struct err *e);
