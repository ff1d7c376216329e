/*
 * recipe.h - a Dockerfile and its context, which is its folder less what .dockerignore excludes.
 *
 * A sandbox may have written that folder. No link is followed out of it, and hutch's own folders
 * and hidden paths are never part of it.
 */
#pragma once

#include "base/cancel.h"
#include "runtime/spec.h"

#define RECIPE_REPOSITORY "hutch-build"
#define RECIPE_BYTES_MAX (2048 * MIB)
#define RECIPE_ENTRIES_MAX 200000

struct recipe {
    char *image; /* the name of what it builds, which follows from its content alone */
    char *name;  /* the Dockerfile's, in the context */
    char *text;  /* and what it says */
};

void recipe_drop(struct recipe *recipe);

/* Also writes the context as a tar to `tar_fd`, unless that is -1. `out` starts zeroed. */
int recipe_read(const struct spec *spec, int tar_fd, const struct cancel *cancel,
                struct recipe *out, struct err *e);
