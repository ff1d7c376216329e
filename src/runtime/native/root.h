/*
 * root.h - what a native sandbox sees: an image or the host's system folders, the spec's mounts,
 * and nothing else of the host.
 *
 * All that it writes outside those mounts goes to one folder, laid out as storage.h says. /dev and
 * the guest's folder are new at each start.
 */
#pragma once

#include "image/store.h"
#include "runtime/native/cgroup.h"
#include "runtime/native/plan.h"
#include "runtime/spec.h"

/* The image that needs no download. */
#define ROOT_HOST "host"

struct root {
    const struct image *image; /* NULL for ROOT_HOST */
    const char *storage;       /* a real path on the host; NULL for memory */
    bool is_kept;
};

/* After these steps, the process is in its groups and in its root. */
void root_plan(const struct root *root, const struct spec *spec, const struct cgroups *cgroups,
               struct plan *plan);
