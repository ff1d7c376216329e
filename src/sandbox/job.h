/*
 * job.h - a shell command that runs in the background, on a terminal of its own.
 *
 * Each job has a thread that takes in its output, so it never waits for a reader. That thread
 * touches nothing but the job, which may therefore outlive its sandbox.
 */
#pragma once

#include "sandbox/program.h"

/* Of unread text, the newest this much is kept. */
#define JOB_UNREAD_MAX (256 * KIB)

struct job;

struct job_state {
    int64_t output_ms; /* when output last came */
    size_t unread_lines;
    bool has_unfinished_line; /* that is unread too */
    bool shows_prompt;

    bool ended;
    const struct err *failure;      /* once ended, one of these two is set; */
    const struct exec_reply *reply; /* it lives as long as the job */
};

/* Only the request's command, directory and variables count. */
int job_start(const struct sandbox *sandbox, struct exec_request request, struct job **out,
              struct err *e);

/* Kills all that it started, unless it has ended. */
void job_free(struct job *job);

/* Turns readable when the state may have changed since job_look(). */
int job_fd(const struct job *job);
struct job_state job_look(struct job *job);

/* Moves the unread text to `out`, and returns how many bytes in front of it were not kept. */
uint64_t job_read(struct job *job, struct buf *out);

/* The file in the sandbox that its output also goes to. */
const char *job_log_path(const struct job *job);

/* False if too much is waiting for it to read. */
bool job_type(struct job *job, struct span keys);

/* Begins to end it and all its descendants: SIGTERM, and SIGKILL after the grace. */
void job_stop(struct job *job, int64_t grace_ms);
