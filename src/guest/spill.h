/*
 * spill.h - keep long output in a file, where the model can search what it was not shown.
 *
 * Short output stays in memory and makes no file. Failing to keep it is never an error.
 */
#pragma once

#include "wire/message.h"

struct spill {
    struct buf early; /* the output so far, while it is short */
    const char *folder;
    const char *name; /* the path that the file is to have; "" for any */
    int fd;
    size_t size, size_max;
    char path[GUEST_OWN_PATH_SIZE]; /* "" unless there is a file */
    bool cut;                       /* the file lacks the end, or could not be made */
};

/* With a threshold of 0, nothing is kept. */
#define SPILL_INIT(threshold, its_folder, path)   \
    ((struct spill){.early = BUF_INIT(threshold), \
                    .folder = (its_folder),       \
                    .name = (path),               \
                    .fd = -1,                     \
                    .cut = (threshold) == 0})

void spill_add(struct spill *spill, struct span bytes);
void spill_drop(struct spill *spill);
