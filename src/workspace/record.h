/*
 * record.h - what is written down about a workspace when it is made. No I/O.
 *
 * The first line is "hutch workspace VERSION". Each other line is KEY=VALUE, where an option's key
 * is its flag. A value is any bytes, with %XX for a control character and for the sign itself.
 */
#pragma once

#include "core/buf.h"
#include "core/err.h"
#include "core/strv.h"

#define RECORD_VERSION 1
#define RECORD_MAX MIB

#define RECORD_DAMAGED (-EBADMSG)
#define RECORD_TOO_NEW (-EPROTONOSUPPORT)

struct record {
    char *name;
    char *project;         /* its real path */
    char *runtime, *image; /* as they turned out, to be shown */
    uint64_t created_s;    /* since the epoch */
    bool is_far;           /* its engine cannot mount this machine's files */
    struct strv options;   /* NAME=VALUE, with no dashes; a list has an item for each of its own */
};

/* Leaves it zeroed. */
void record_drop(struct record *record);

/* False if it does not fit. */
bool record_write(const struct record *record, struct buf *out);

/* Fails with one of the two codes above. `out` starts zeroed. */
int record_parse(struct span text, struct record *out, struct err *e);
