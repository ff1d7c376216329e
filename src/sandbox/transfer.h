/*
 * transfer.h - copies a file, a link or a whole folder into a sandbox or out of it.
 *
 * Paths mean what they do to `cp -a`. If `to` is a folder, the copy goes in it under the last name
 * of `from`, and a `from` that ends in "/." stands for what the folder holds. Links are copied as
 * links, `from` too unless it ends in a slash. Modes and times are kept; owners and set-id bits are
 * not. Paths inside are absolute.
 *
 * What comes out is hostile, and parcel/unpack.h says what it cannot do. After a failure the files
 * that were finished stay, and none is half written.
 */
#pragma once

#include "sandbox/sandbox.h"

#define TRANSFER_COUNT_MAX 5000000 /* of what comes out */
#define TRANSFER_NAMED_MAX 20

/* Starts zeroed. */
struct transfer_report {
    uint64_t count, bytes;   /* files, links and folders; their content */
    uint64_t left_out_count; /* unreadable, too deep, or a socket, FIFO or device */
    struct strv left_out;    /* "PATH: REASON" for the first few; untrusted text */
};

void transfer_report_drop(struct transfer_report *report);

/* Makes the folders that lead to `to`, and `to` itself if it ends in a slash. */
int transfer_put(const struct sandbox *sandbox, const char *from, const char *to,
                 struct transfer_report *report, const struct cancel *cancel, struct err *e);

struct transfer_terms {
    uint64_t bytes_max; /* of content; more is -EFBIG */

    /* For a program, which will open what it gets unseen, or copy more into it. A link that may
     * lead out of the copy is left out, nobody else gets to write, and `from` is followed inside.
     */
    bool is_wary;
};

/* Makes nothing on the way to `to`. Fails with -ENOSPC rather than fill the disk: it leaves a tenth
 * of the room that there was, or 1 GiB if that is less. */
int transfer_get(const struct sandbox *sandbox, const char *from, const char *to,
                 struct transfer_terms terms, struct transfer_report *report,
                 const struct cancel *cancel, struct err *e);
