/*
 * quota.h - tell which of the sandbox's limits a command ran into, from what the kernel counts.
 *
 * The runtime sets the limits, and shows the sandbox its own cgroup in the usual place, if it has
 * one.
 */
#pragma once

#include "core/buf.h"
#include "guest/descendants.h"

/* How often a running command is looked at. */
#define QUOTA_TICK_MS 200

/* The counters as they stood when the command began; -1 where there is none. */
struct quota {
    int64_t memory_kills, refused_forks;
    bool out_of_pids, disk_was_full;
    int64_t next_look_ms;
};

/* For a new process, which has closed those that it inherited. */
void quota_forget_descriptors(void);

struct quota quota_begin(void);

/* To be called by `next_look_ms`. Kills the descendants if the sandbox has run out of processes and
 * most are theirs: nothing else could start until then. */
void quota_watch(struct quota *quota, struct descendants *descendants);

/* For a command that has just ended. Also kills what it left, which would starve the next, if it
 * was killed for memory, or failed for want of processes and there is still no room. */
void quota_settle(struct quota *quota, struct descendants *descendants);

/* Adds what ran out, in words, if anything did. */
void quota_explain(struct quota *quota, bool command_failed, struct buf *out);

/* For memory alone. The second is false, and adds nothing, if the count is no higher than before.
 */
int64_t quota_memory_kills(void);
bool quota_explain_memory(int64_t kills_before, struct buf *out);

/* The memory or the disk that the sandbox has, whichever is less. */
uint64_t quota_room_bytes(void);
