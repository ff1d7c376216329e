/*
 * transcript.h - a history in the shape that the strictest server demands. This is the one place
 * where it is repaired.
 *
 * It has one system message first, then users and the assistant in turn, ids that stand once, and
 * exactly one result for each call. It takes any messages in any order: an interrupt, a kill or a
 * damaged store may have left them so. Its messages are copies, each with a serial.
 */
#pragma once

#include "model/message.h"

/* A zeroed struct is empty. */
struct transcript {
    struct message *messages;
    size_t count;
    json_t *ids;     /* of all calls, as keys */
    json_t *waiting; /* for each call that has no result yet: [its id as given, its id here] */
};

void transcript_drop(struct transcript *transcript);

/* The first must be the system's. */
void transcript_add(struct transcript *transcript, const struct message *message);

/* Makes it the assistant's turn. */
void transcript_close(struct transcript *transcript);

/* Gives a reply's calls the names and ids that they would get here. */
void transcript_fit_calls(const struct transcript *transcript, struct message *reply);
