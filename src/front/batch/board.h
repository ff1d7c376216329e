/*
 * board.h - a batch's progress, on stderr.
 *
 * Each task that ends gets a line. On a terminal the totals stay beneath those; elsewhere they are
 * a line now and then. Any thread may call anything.
 */
#pragma once

#include <pthread.h>

#include "agent/agent.h"
#include "front/refusals.h"

struct score {
    size_t total, done, failed, running;
    size_t earlier;   /* of the done and the failed, by another run */
    size_t retryable; /* of the failed, by this one */
    uint64_t tokens;
    int64_t busy_ms;   /* the sum over the tasks that this run has ended */
    int64_t starts_ms; /* the sum of the moments at which the running ones began */
    size_t jobs;
};

struct board {
    pthread_mutex_t lock;
    struct console console;
    struct score score;
    int64_t began_ms, told_at_ms, pause_ms;
    struct strv said; /* what every task would say, and so is said once */
    struct refusals refusals;
};

#define BOARD_INIT(is_verbose) ((struct board){PTHREAD_MUTEX_INITIALIZER, console_open(is_verbose)})

void board_drop(struct board *board);

/* One line, whatever the text holds. `id` is NULL for the batch itself. */
void board_say(struct board *board, enum style style, const char *id, const char *format, ...)
    PRINTF(4);

/* What a user should know of a task's event. Once it has started, notices are for -v. */
void board_hear(struct board *board, const char *id, bool has_started, const struct event *event);

void board_start(struct board *board, struct score score);

/* Returns the moment, to be given back at the end. With no outcome, the task was given up. */
int64_t board_begin_task(struct board *board);
void board_end_task(struct board *board, const char *id, int64_t began_ms,
                    const struct outcome *outcome, bool is_retryable);

/* Writes to stdout, which may be the same terminal. Returns 0 or a negative errno. */
int board_print(struct board *board, struct span line);

/* A few times a second, with how long the brake still holds. */
void board_tick(struct board *board, int64_t pause_ms);

/* Tells the totals for the last time, and returns them. */
struct score board_finish(struct board *board);

/* "12 done, 4 running, 1 failed, 83 waiting, 1.2M tokens, 3m20s left". No I/O. */
void score_describe(const struct score *score, int64_t now_ms, struct buf *out);
