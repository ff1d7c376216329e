/*
 * scan_private.h - what the parts of a scan share.
 */
#pragma once

#include "fs/scan.h"

static inline bool scan_is_stored(const struct scan_entry *entry) {
    return entry->kind <= SCAN_FOLDER;
}

/* What becomes of an entry that fails with this code. */
static inline uint8_t scan_kind_of_failure(int code) {
    return code == -ENOENT ? SCAN_GONE : code == -EFBIG ? SCAN_LARGE : SCAN_UNREADABLE;
}

/* Fills in an entry that has only been listed. Fails as scan_read() does. */
int scan_stat(struct scan_reader *reader, size_t index, struct err *e);

/* Removes the entries that are gone, and those in a folder that is left out. */
void scan_compact(struct scan *scan);

enum scan_measure {
    SCAN_BY_ENTRIES, /* also those that are left out */
    SCAN_BY_COUNT,
    SCAN_BY_BYTES,
};

/* Makes entries SCAN_LARGE until the scan is within the limit. False if that cannot be done. */
bool scan_limit(struct scan *scan, const struct scan_rules *rules, enum scan_measure measure,
                uint64_t limit);

/* Whether a folder holds more than a small part of what a whole tree may. It is quick. */
bool scan_is_bulky(const struct scan_limits *limits, int dir_fd, const char *name);
