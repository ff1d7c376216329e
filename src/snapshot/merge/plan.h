/*
 * plan.h - the steps of a landing: each path that changes, and each folder on the way to one.
 */
#pragma once

#include <sys/stat.h>

#include "snapshot/merge/landing.h"

/* Added to the mode of a folder that we may not otherwise work in, until the landing ends. */
#define MODE_LIFTED S_IRWXU

struct step {
    char *path;
    const char *name; /* the last part of it */
    size_t parent;
    struct node before, after;
    bool touched; /* by this process */

    /* Filled in by survey_plan(). */
    struct node found, goal; /* what is there, and what is to be */
    uid_t uid;               /* of what is there, or else of the nearest folder */
    gid_t gid;
    size_t home;  /* the nearest folder that is there: new content waits in it */
    size_t going; /* how many of a folder's entries are removed */
    bool left;    /* is not to be touched */
    bool locked;  /* a folder that we may not write in */
    bool entered; /* a folder whose entries change */
};

/* Step 0 is the project. A folder comes before what it holds. */
struct plan {
    struct vault *vault;
    int project_fd;
    struct step *steps;
    size_t count;
    char prefix[32]; /* of the names under which new content waits */
};

#define PLAN_INIT ((struct plan){.project_fd = -1})

int plan_make(struct vault *vault, const struct landing *landing, struct plan *plan, struct err *e);
void landing_plan_drop(struct plan *plan);

/* Opens a step's folder afresh from the project, following no link, with O_PATH or O_RDONLY.
 * Returns the descriptor, or -1 and errno. */
int plan_open(const struct plan *plan, size_t folder, int flags);

/* Whether what is there has to be removed, and cannot be replaced by a rename. */
static inline bool step_removes(const struct step *step) {
    bool was_folder = step->found.kind == NODE_FOLDER;
    return !step->left && step->found.kind != NODE_ABSENT &&
           (step->goal.kind == NODE_ABSENT || was_folder != (step->goal.kind == NODE_FOLDER));
}

static inline bool step_writes(const struct step *step) {
    return !step->left && (step->goal.kind == NODE_FILE || step->goal.kind == NODE_LINK) &&
           !node_equal(&step->found, &step->goal);
}

static inline bool step_makes_folder(const struct step *step) {
    return !step->left && step->goal.kind == NODE_FOLDER && step->found.kind != NODE_FOLDER;
}
