/*
 * jobs.h - one client's jobs, by number. A number is never used twice.
 */
#pragma once

#include "sandbox/job.h"

/* Each that runs is one of the keeper's operations, and other calls need theirs. */
#define JOBS_RUNNING_MAX 16
#define JOBS_MAX (2 * JOBS_RUNNING_MAX)

struct job_entry {
    uint64_t id;
    char *title; /* the start of its command, on one line */
    struct job *job;
    bool is_stopped;
    bool is_end_told;
};

/* Starts zeroed. The oldest comes first, and one that has ended stays until its place is needed. */
struct jobs {
    struct job_entry entries[JOBS_MAX];
    size_t count;
    uint64_t last_id;
};

void jobs_drop(struct jobs *jobs);

/* As job_start(). `out` is valid until the next start. */
int jobs_start(struct jobs *jobs, const struct sandbox *sandbox, struct exec_request request,
               struct job_entry **out, struct err *e);

/* NULL if there is none. */
struct job_entry *jobs_find(struct jobs *jobs, uint64_t id);
