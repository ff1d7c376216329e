/*
 * stint.h - one task of a batch, through as many attempts as it takes, to its result.
 */
#pragma once

#include "front/batch/board.h"
#include "front/batch/leeway.h"

#define STINT_PATCH_MAX (32 * MIB)

/* What all tasks share. */
struct commons {
    const struct leeway *leeway;
    struct board *board;
    struct brake *brake;
    int stop_fd;    /* readable once the batch is to stop */
    int started_fd; /* an eventfd, for each task that has got its sandbox */
};

/* Finds what is wrong with a line's options, and starts nothing. */
int stint_check(const struct leeway *leeway, const json_t *line, const struct cancel *cancel,
                struct err *e);

/* Returns the result, or NULL if the batch stopped before that. `outcome` starts zeroed. */
json_t *stint_run(const struct commons *commons, const json_t *line, const char *id,
                  struct outcome *outcome);

/* Whether it failed for a cause outside the task, so that its result says nothing of the task. */
bool stint_is_retryable(const struct outcome *outcome);
