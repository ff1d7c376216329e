/*
 * message.h - what a client and the gate say to each other, in FRAME_GATE. The guest sees none.
 *
 * GATE_WATCH and GATE_ANSWER ride on the connection of an operation. Each of the other commands
 * has a connection to itself, and is answered with any number of FRAME_GATE and a FRAME_END.
 * Records that no watcher has heard by the sandbox's end come over the lease.
 */
#pragma once

#include "wire/codec.h"

enum gate_verb {
    GATE_WATCH = 1, /* before FRAME_OPEN: send gate_records of what goes wrong while this runs.
                       `number` is 1 if the client has someone to put questions to */
    GATE_ANSWER,    /* `text` is the target that was asked about, `number` a gate_answer */
    GATE_ADD_RULE,  /* `text`, as in rule.h. What it denies is cut off at once */
    GATE_END_SETUP, /* for good: the mode holds from here on, and what it forbids is cut off */
    GATE_LOG,       /* answered with gate_records, oldest first */
    GATE_STATUS,    /* answered with a gate_status */
    GATE_AWAIT,     /* ends once any client has answered the question about the target in `text` */
    GATE_PUBLISH, /* `number` is the host's port << 16 | the port inside. Answered as GATE_STATUS */
    GATE_ALLOW_ONLY, /* `text` has a rule on each line, to replace all those that allow */
};

enum gate_answer {
    GATE_NOT_NOW, /* no, until the commands that are running have ended */
    GATE_ONCE,    /* yes, for as long */
    GATE_ALWAYS,  /* yes, for as long as the sandbox lives */
    GATE_NEVER,
};

struct gate_command {
    uint32_t verb;
    const char *text;
    uint32_t number;
};

enum gate_outcome {
    GATE_ALLOWED,
    GATE_BLOCKED,
    GATE_FAILED, /* it was allowed, and could not be reached or believed */
    GATE_ASKING, /* to a watcher: connections are waiting for an answer */
    GATE_RULED,  /* over the lease, at the end: `cure` is a rule that GATE_ADD_RULE brought */
};

/* What became of the connections to one target. A watcher hears of each target once. The last
 * record of a log that is full has no host, and counts all that found no room. */
struct gate_record {
    uint32_t outcome;
    const char *host;
    uint32_t port;
    const char *reason; /* to follow "HOST:PORT: ", as in "it is not an allowed host" */
    const char *cure;   /* the rule that would let it through, or "" if none would */
    uint64_t count;
    uint64_t sent_bytes, received_bytes;
    uint64_t last_time_s; /* since the epoch */
};

struct gate_status {
    const char *folder;
    uint32_t mode;
    struct strv ports; /* those that are published, each as HOSTPORT:PORT */
};

bool gate_command_code(struct codec *c, struct gate_command *m);
bool gate_record_code(struct codec *c, struct gate_record *m);
bool gate_status_code(struct codec *c, struct gate_status *m);
