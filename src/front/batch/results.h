/*
 * results.h - the file of --out, which is both a batch's output and its memory.
 *
 * It only grows, by whole lines. The one thing ever taken from it is a last line that a kill has
 * cut short, and only once all the rest is known to be results.
 */
#pragma once

#include "front/batch/tasks.h"

#define RESULT_VERSION 1

struct results {
    const char *path;
    int fd;
    bool was_mended; /* a torn line was taken off */
};

#define RESULTS_INIT ((struct results){.fd = -1})

void results_drop(struct results *results);

/* Makes the file if need be, locks it, and sets the past of the tasks that it has a result for.
 * With `is_dry` it changes nothing. Any failure is a usage error. */
int results_open(struct results *results, const char *path, bool is_dry, struct tasks *tasks,
                 struct err *e);

/* For one thread at a time. After a failure the file is as it was. */
int results_add(struct results *results, struct span line, struct err *e);

/* Makes what was added outlast a power cut. Any thread may call this at any time. */
int results_sync(const struct results *results, struct err *e);

/* A result with nothing but its first members, by which a torn one is known. */
json_t *result_new(const json_t *id);
