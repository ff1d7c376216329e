/*
 * cgroup.h - a native sandbox's limits on memory, CPU and processes, with cgroup v1 or v2.
 *
 * Its groups are made beneath hutch's own, so whatever limits hutch limits the sandbox too. Version
 * 2 allows no controller beneath a group that has processes; there they go beneath the nearest
 * group above that does, provided that this steps out of no limit on memory or CPU.
 */
#pragma once

#include "core/strv.h"
#include "runtime/runtime.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"

struct cgroup {
    char *folder;
    char *controllers; /* of its version 1 hierarchy, such as "cpu,cpuacct"; "" for version 2 */
};

struct cgroups {
    struct cgroup items[3];
    size_t count;
    uint64_t memory_bytes; /* what was asked for, or less if hutch itself is limited */
    uint64_t pids_rlimit;  /* to set in place of a group, or 0 */
};

/* Fails if a limit that the user asked for cannot be enforced. `cgroups` starts zeroed, and needs
 * removing either way. */
int cgroups_create(struct cgroups *cgroups, const struct launch *launch, struct err *e);

/* What creating has left in the claim, a line for each group, for a note that says more. */
void cgroups_add_note(const struct cgroups *cgroups, struct buf *note);

/* Both are false if a group is still there. Other lines in the note are passed over. */
bool cgroups_remove(struct cgroups *cgroups);
bool cgroups_sweep(const char *note);
