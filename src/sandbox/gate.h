/*
 * gate.h - a sandbox's gate, from its client's side. Only the keeper speaks for the gate, but the
 * hosts in its records are whatever programs inside have asked for.
 */
#pragma once

#include "base/cancel.h"
#include "gate/message.h"
#include "gate/target.h"

/* The user refused with Ctrl-C, on a terminal that is lent to the program, which is owed it. */
#define GATE_REFUSED_BY_CTRL_C (GATE_NEVER + 1)

/* Who hears of what the gate stops while a command runs. Zeroed for nobody. */
struct observer {
    void (*tell)(void *context, const struct gate_record *record);

    /* Returns a gate_answer or the above, and fails only if cancelled. NULL if nobody is there. */
    int (*ask)(void *context, const char *target, const struct cancel *cancel, struct err *e);
    void *context;
};

/* Gets the body of each FRAME_GATE, and returns whether it made sense. */
struct gate_reader {
    bool (*read)(void *context, struct span body);
    void *context;
};

/* Gives a command that has a connection to itself to the keeper at this socket, and returns that
 * connection. */
int gate_send(const char *socket_path, struct gate_command command, struct err *e);

/* The same, but waits for the answer. */
int gate_call(const char *socket_path, struct gate_command command, struct gate_reader reader,
              const struct cancel *cancel, struct err *e);

/* For a gate_reader whose context is an observer, which is told each record. */
bool gate_pass_record(void *context, struct span body);

/* HOST:PORT, as in a rule. Lives until the end of the enclosing block. */
#define RECORD_TARGET(record) record_target((char[TARGET_TEXT_SIZE]){0}, (record))
const char *record_target(char out[TARGET_TEXT_SIZE], const struct gate_record *record);
