/*
 * survey.h - holds a plan against the project as it is now. Nothing here writes.
 */
#pragma once

#include "snapshot/merge/plan.h"

enum survey_kind {
    SURVEY_START,     /* each path must be as `before` has it */
    SURVEY_FINISH,    /* it may be as either snapshot has it, or on its way between them */
    SURVEY_TAKE_BACK, /* the same, with `before` as the goal */
    SURVEY_REVERT,    /* the same, for what this process has touched */
};

/* Decides what each step has to do. One that cannot be done is left, with what it holds, and named
 * in `conflicts`. Returns how many those are, and `e` then says why the first is one. */
int survey_plan(struct plan *plan, enum survey_kind kind, struct strv *conflicts, struct err *e);

/* Fails with -ESTALE unless the step's name in `parent_fd` is still what was found. */
int survey_confirm(const struct plan *plan, const struct step *step, int parent_fd, struct err *e);
