/*
 * walk.h - visit everything beneath a folder, in the same order every time.
 *
 * The tree may be hostile and may change meanwhile. Each folder is opened from its parent's
 * descriptor, and no link below the root is followed.
 */
#pragma once

#include <dirent.h> /* DT_* */

#include "core/err.h"
#include "core/strv.h"

/* A path has at most this many components, and a walk holds as many descriptors. */
#define WALK_DEPTH_MAX 128

/* Of a longer ignore file, the lines within this many bytes count. */
#define WALK_IGNORE_FILE_MAX MIB

/*
 * Leaves out .git, and what .git/info/exclude, .gitignore and .ignore exclude. A deeper folder
 * outranks a higher one, and within a folder the later of those three wins. No repository is
 * needed, but rules do not reach into one from outside it, be that from above the root or from
 * around a submodule. A root that is itself excluded is walked without the rules from above it.
 * An ignore file that is a link, or is no regular file, is not read.
 */
#define WALK_HONOUR_IGNORES 1U

/* With that: visits what is ignored, but for .git. All in an ignored folder is ignored too. */
#define WALK_SHOW_IGNORED 2U

/* What a visitor may return besides 0. */
enum {
    WALK_SKIP = 1, /* do not enter this folder */
    WALK_STOP,
};

/* Valid during the visit only. */
struct walk_entry {
    int dir_fd; /* the folder that holds `name` */
    const char *name;
    const char *path;   /* relative to the root */
    unsigned char type; /* DT_*, never unknown */
    int depth;          /* 0 in the root */
    bool ignored;
    bool staged; /* ignored, but in the index of a repository whose .git is a folder */
};

/* Visits a folder's entries in the byte order of their names, each folder just before what it
 * holds, and not the root itself. A folder that cannot be read seems empty, but the root must be
 * a readable folder (-ENOTDIR for a file). Being stopped is no failure. */
int walk(const char *root, unsigned flags, int (*visit)(const struct walk_entry *, void *context),
         void *context, struct err *e);

struct walk_plan {
    unsigned flags;
    size_t folder_max; /* entries in one folder */
    int (*visit)(const struct walk_entry *, void *context);
    /* The folder just visited cannot be entered: a negative errno, which is -EFBIG if it has too
     * many entries or lies too deep. May be NULL. */
    void (*shut)(int code, void *context);
    void *context;
    const struct strv *above; /* if it has any, in place of the rules from above the root */
};

/* The ignore rules that reach a real path from above it, for the walk of a copy that lies
 * elsewhere. For each folder, the outermost first: the way from it to `root`, with a slash, and its
 * rules. */
void walk_rules_above(const char *root, struct strv *out);

/* As walk(), for a root that is open already. */
int walk_open_root(int root_fd, const char *root, const struct walk_plan *plan, struct err *e);
