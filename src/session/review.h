/*
 * review.h - what --check and --schema demand before a task counts as done.
 */
#pragma once

#include "agent/agent.h"
#include "config/option.h"

struct review {
    const struct settings *settings;
    const struct sandbox *sandbox; /* set this before the first review */
    const struct notifier *notifier;
    struct checkpointer checkpointer; /* and this */
    json_t *schema;

    json_t *result; /* the last answer, if it fitted the schema */
    bool checked;   /* the next two tell of the last check */
    uint32_t check_status;
    struct buf check_output;
};

/* Reads the schema. Any failure is a usage error. `review` starts zeroed. */
int review_init(struct review *review, const struct settings *settings,
                const struct notifier *notifier, struct err *e);
void review_drop(struct review *review);

/* Adds what the model needs to know of the demands. */
void review_brief(const struct review *review, struct buf *out);

struct reviewer review_reviewer(struct review *review);
