/*
 * patch_file.h - the file of --patch.
 *
 * Its place is settled before the run. Where a sandbox can write, it is then put there by a rename
 * in a folder that was held open, so no link can lead it elsewhere.
 */
#pragma once

#include "session/checkpoints.h"

/* A zeroed struct is no file. */
struct patch_file {
    const char *given;
    int fd; /* of the file, or with a name of its folder */
    char *name;
};

/* Any failure is a usage error. A dry run makes no file. */
int patch_file_open(struct patch_file *file, const struct settings *settings,
                    const struct project *project, struct err *e);

/* Once the checkpoints are finished and the sandbox is gone. */
int patch_file_write(struct patch_file *file, const struct checkpoints *checkpoints, struct err *e);

void patch_file_drop(struct patch_file *file);
