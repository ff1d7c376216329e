/*
 * scan.h - what a snapshot of a folder holds: each entry with its stat data, or why it is left out.
 *
 * The host scans a mounted project and the guest a copy. The tree may be hostile and may change
 * meanwhile: no link is followed. Ignore files count as in walk.h, but not for what git tracks.
 * Nothing named .git, in any letter case, is an entry.
 */
#pragma once

#include "core/buf.h"
#include "core/err.h"
#include "core/strv.h"
#include "fs/walk.h"

#define SCAN_FILE_MAX (128 * MIB)
#define SCAN_COUNT_MAX 500000 /* files, links and folders. Twice as many with what is left out. */
#define SCAN_BYTES_MAX ((uint64_t)5 << 30)

enum scan_kind {
    SCAN_FILE,
    SCAN_LINK,
    SCAN_FOLDER,
    /* These are left out, with all that they hold. */
    SCAN_IGNORED,
    SCAN_EXCLUDED,
    SCAN_LARGE, /* also a folder whose content would lie deeper than WALK_DEPTH_MAX */
    SCAN_SPECIAL,
    SCAN_UNREADABLE,
    SCAN_GONE, /* only scan_read() finds this */
};

/* If two are equal and the earlier one was settled, the content is the same. */
struct scan_stamp {
    uint64_t size, inode;
    int64_t modified_ns, changed_ns;
};

#define SCAN_TOP UINT32_MAX

struct scan_entry {
    struct scan_stamp stamp; /* of a file or a link */
    uint32_t name;           /* for scan_name() */
    uint32_t parent;         /* the index of its folder, or SCAN_TOP */
    uint16_t mode;           /* of a file or a folder: at most 0777 */
    uint8_t kind;            /* enum scan_kind */
    uint8_t depth;           /* 0 at the top */
};

/* What earlier snapshots made of a path. */
enum scan_past {
    SCAN_PAST_NOTHING,
    SCAN_PAST_LARGE,  /* it stays out for as long as it is bulky */
    SCAN_PAST_STORED, /* ignore files do not count for it, and it is the last to go at a limit */
};

struct scan_limits {
    uint64_t file_bytes, count, bytes;
};

/* Any member may be zero. The functions are called from the caller's thread only. */
struct scan_rules {
    const struct strv *globs; /* excluded, as in glob.h */
    const struct strv *paths; /* excluded; relative */
    /* Asked about folders and ignored paths, and at a limit about all; in the entries' order. */
    enum scan_past (*recall)(void *context, const char *path);
    int (*check)(void *context, struct err *e); /* now and then; a failure ends the scan */
    void *context;
    struct scan_limits limits; /* in place of the three SCAN_*_MAX */
    unsigned threads;
    const struct strv *above; /* as in a walk_plan */
};

/* The entries of a folder are in the byte order of their names, and each folder comes just before
 * what it holds. The root is not among them. */
struct scan {
    struct scan_entry *entries;
    size_t count;
    struct buf names;
    struct scan_limits limits;
    int64_t started_ns;
    int root_fd;
};

/* -EFBIG if the root itself has too many entries. */
int scan_take(const char *root, const struct scan_rules *rules, struct scan **out, struct err *e);
void scan_drop(struct scan **scan);

static inline const char *scan_name(const struct scan *scan, size_t index) {
    return scan->names.ptr + scan->entries[index].name;
}

/* Replaces what `out` holds with the entry's relative path, and returns its text. */
const char *scan_path(const struct scan *scan, size_t index, struct buf *out);

static inline bool scan_stamp_equal(const struct scan_stamp *a, const struct scan_stamp *b) {
    return memcmp(a, b, sizeof *a) == 0;
}

/* False if the entry changed so lately that the clock may not have moved on by its next change.
 * Its stamp must then not be remembered. */
bool scan_is_settled(const struct scan *scan, size_t index);

/* Keeps the folders open that lead to the entry it last read. Each thread needs its own. Starts
 * zeroed but for `scan`. */
struct scan_reader {
    struct scan *scan;
    size_t depth;
    struct {
        uint32_t index;
        int fd;
    } open[WALK_DEPTH_MAX];
};

void scan_reader_drop(struct scan_reader *reader);

/* Replaces what `out` holds with a file's content or a link's target, and brings the entry up to
 * date. Look at its kind afterwards: it may have become any but a folder. Fails only for a shortage
 * of our own. `out` must take SCAN_FILE_MAX. */
int scan_read(struct scan_reader *reader, size_t index, struct buf *out, struct err *e);
