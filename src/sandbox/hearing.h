/*
 * hearing.h - what the gate says to one operation: its refusals, and its questions for the user.
 */
#pragma once

#include "sandbox/request.h"

#define MISHAPS_MAX 10

/* In words, the first targets that the gate refused or could not reach; and how many in all. */
struct mishaps {
    struct strv lines;
    size_t count;
};

struct hearing {
    struct request *request;
    struct mishaps *mishaps;
    struct strv questions; /* targets */
    size_t answered;
};

/* Before the request is opened. Nothing may move afterwards. */
void hearing_init(struct hearing *hearing, struct request *request, struct mishaps *mishaps);
void hearing_drop(struct hearing *hearing);

static inline bool hearing_has_question(const struct hearing *hearing) {
    return hearing->answered < hearing->questions.count;
}

/* Puts the next question to the sandbox's observer, or else declines it. Fails only if cancelled.
 */
int hearing_answer(struct hearing *hearing, bool declines, const struct cancel *cancel,
                   struct err *e);
