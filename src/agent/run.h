/*
 * run.h - the work on one prompt, as the files of this folder share it.
 */
#pragma once

#include "agent/agent.h"
#include "agent/repeats.h"

/* For a tool's result, or a reviewer's feedback. */
#define RUN_RESULT_MAX (16 * TOOL_OUTPUT_BYTES)

struct run {
    struct agent *agent;
    const struct cancel *cancel;
    struct outcome *outcome;
    json_t *tools;
    uint64_t tools_weight;
    struct repeats repeats;
    unsigned replacements;
    bool is_unrecorded; /* the recorder has failed, and the run only winds down */
};

struct run run_begin(struct agent *agent, const struct cancel *cancel, struct outcome *outcome);
void run_drop(struct run *run);

/* Takes the message, adds it to the history and records it. */
int run_keep(struct run *run, struct message *message, const struct usage *usage, struct err *e);

/* As model_ask(), and adds what it took to the outcome. */
int run_ask(struct run *run, const struct model_request *request, struct model_reply *reply,
            struct err *e);

/* `e` holds the loss, and keeps it if there is to be no other sandbox. */
int run_replace_sandbox(struct run *run, struct buf *news, struct err *e);

/* The status for a failure that ends the run. */
enum status run_failure(const struct run *run, enum status otherwise);
