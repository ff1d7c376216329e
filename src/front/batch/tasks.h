/*
 * tasks.h - a batch's file: one JSON object on each line. No I/O.
 *
 * Only the text is kept, and whoever runs a task parses its line again, so that threads share no
 * JSON.
 */
#pragma once

#include "base/json.h"

#define TASKS_BYTES_MAX (256 * MIB)
#define TASKS_MAX 1000000
#define TASK_ID_MAX 256

enum task_past {
    TASK_NEW,
    TASK_RETRYABLE,
    TASK_DONE,
    TASK_FAILED,
};

struct task {
    struct span line;
    unsigned number;     /* of that line */
    enum task_past past; /* by its latest result in --out */
    bool is_edited;      /* since that result */
};

static inline bool task_is_finished(const struct task *task) {
    return task->past == TASK_DONE || task->past == TASK_FAILED;
}

struct tasks {
    struct buf text;
    struct task *items;
    size_t count;
    json_t *places; /* from each id's name to its index */
};

#define TASKS_INIT ((struct tasks){BUF_INIT(TASKS_BYTES_MAX)})

void tasks_drop(struct tasks *tasks);

/* Refuses a `text` of too many tasks, without parsing any. */
int tasks_check_count(const struct tasks *tasks, struct err *e);

/* Adds the task on a line of `text`, and gives its object. A blank line gives NULL. */
int tasks_add(struct tasks *tasks, struct task task, json_t **object, struct err *e);

/* NULL if no task has this id. */
struct task *tasks_find(const struct tasks *tasks, const json_t *id);

/* An id as text, to free: 7, 7.0 and "7" are all 7. NULL for what is no id. */
char *task_id_name(const json_t *id);

/* Stands for all of a line's object but its id, however that is laid out. To free. Results keep it,
 * so it must never be made another way. Needs sha1_load(). */
char *task_digest(const json_t *object);

/* A string to free. NULL for any other value, and for a string with a NUL. */
char *task_text_of(const json_t *value);
