/*
 * leeway.h - what a task's line may change in the batch's settings.
 *
 * A file of tasks is often made by a program, or by someone else. So a line gets no more trust than
 * a project's config: it may not widen the sandbox, redirect a key or reach the host's other files.
 */
#pragma once

#include "config/option.h"

struct leeway {
    const struct settings *batch;
    char *project; /* real paths, beneath which a line may name files; */
    char *folder;  /* that of the tasks, or NULL */
};

void leeway_drop(struct leeway *leeway);

/* Sets the options of a line's object. `settings` are derived from the batch's. */
int leeway_apply(const struct leeway *leeway, const json_t *line, struct settings *settings,
                 struct err *e);
