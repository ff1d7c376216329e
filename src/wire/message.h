/*
 * message.h - what the host asks of the guest, and what comes back.
 *
 * Each message is a struct and one function that both encodes and decodes it (see codec.h).
 * Paths are absolute.
 */
#pragma once

#include "core/err.h"
#include "wire/codec.h"

#define WIRE_VERSION 2

/* The largest request or reply. Input and output are streams, and have no limit. */
#define WIRE_MESSAGE_MAX (32 * MIB)

/* What a sandbox of our own has inside. A lodger tells of other places in its guest_info. */
#define GUEST_NAME "hutch-guest"
#define GUEST_WORKSPACE "/workspace"
#define GUEST_FOLDER "/.hutch"
#define GUEST_SCRATCH GUEST_FOLDER "/run" /* a small tmpfs that anyone may write */
#define GUEST_HOME "/home/hutch"          /* of a user who has none in the image */
#define GUEST_SPILLS "/tmp/hutch-output"

/* In a place that is someone else's, the guest is stored in a folder whose name starts with the
 * prefix, and run as: GUEST_NAME LODGER_COMMAND FOLDER [LODGER_LEAVES]. */
#define LODGER_PREFIX ".hutch-"
#define LODGER_COMMAND "lodge"
#define LODGER_LEAVES "leave-running"

/* A container may offer a socket to use in place of stdio: GUEST_NAME BYPASS_COMMAND. See
 * runtime/docker/bypass.h. */
#define BYPASS_COMMAND "bypass"
#define GUEST_BYPASS GUEST_SCRATCH "/bypass"

/* In a pod it is run twice: GUEST_NAME TETHER_COMMAND, and GUEST_NAME POD_COMMAND PID, with a
 * child to end. See guest/pod.h. */
#define TETHER_COMMAND "tether"
#define POD_COMMAND "pod"

/* The start of a pod's last words, if it finds a way out: see guest/sentry.h. */
#define SENTRY_ALARM "the pod's network is no longer shut"

/* The length of a lodger's folder's path, and the size of a path for one of hutch's own files. */
#define GUEST_FOLDER_MAX 200
#define GUEST_OWN_PATH_SIZE 256

/* A start fails with this if the engine's machine lacks a folder that was to be mounted. */
#define MOUNT_UNSEEN (-ENOMEDIUM)

/* Zeroed outside Kubernetes. */
struct pod_setup {
    bool is_pod;
    bool is_shut;            /* its network is meant to be, which the guest must confirm */
    const char *api_address; /* the API server's own, as HOST:PORT; or "" */
};

/* FRAME_HELLO, down. */
struct guest_setup {
    uint32_t version;
    uint32_t uid, gid;     /* the user, as the host knows them */
    const char *host_path; /* the project's path on the host; "" if it is not mounted */
    const char *witness;   /* a name in the project, to show that the mount is real; or "" */
    const char *user;      /* NAME or UID, with an optional :GROUP, to be instead; or "" */
    const char *git_config;
    struct strv own_folders;  /* to give to the user */
    struct strv host_folders; /* where the host's files show; setting up changes none of them */
    struct strv
        mount_points;    /* that a link in kept files could have moved; none may lead through one */
    bool writes_to_host; /* some mount is shared and writable */
    uint64_t lease_ms;   /* the guest exits once it has heard nothing for this long; 0 for never */
    struct pod_setup pod;
};

/* FRAME_HELLO, up. */
struct guest_info {
    uint32_t version;
    const char *shell; /* "" if the image has none */
    struct strv env;   /* the image's variables, with HOME, USER and the like */

    /* What stands for GUEST_WORKSPACE, GUEST_FOLDER and GUEST_SPILLS. */
    const char *workspace, *folder, *spills;
};

enum operation {
    OPERATION_EXEC = 1, /* exec_request; input and output; exec_reply */
    OPERATION_READ,     /* read_request; the file, or part of it, as output; read_reply */
    OPERATION_WRITE,    /* write_request; the file as input */
    OPERATION_EDIT,     /* edit_request; edit_reply */
    OPERATION_LIST,     /* search_request; search_reply */
    OPERATION_GLOB,     /* the same */
    OPERATION_GREP,     /* the same */
    OPERATION_PROGRAM,  /* as OPERATION_EXEC, but it does not count as busy: sandbox/program.h */
    OPERATION_VIGIL,    /* nothing, until the end of input; the keeper serves it: sandbox/vigil.h */
    OPERATION_PUT,      /* put_request; a parcel as input: parcel/parcel.h */
    OPERATION_GET,      /* file_request; a parcel as output */
    OPERATION_SCAN,     /* scan_request; a parcel as input, and one as output */
    OPERATION_COMPLETE, /* as OPERATION_LIST, ranked by fs/fuzzy.h; `glob` is what was typed */
    OPERATION_STAT,     /* stat_request; an entry, whose path is the real one */
    OPERATION_RESOLVE,  /* file_request; another, with no link in it. It need not exist */
    OPERATION_MKDIR,    /* file_request */
    OPERATION_REMOVE,   /* remove_request */
    OPERATION_LIMIT
};

#define OPENING_USER_MAX 50

/* FRAME_OPEN. The first `request_size` bytes of FRAME_DATA are the request. */
struct opening {
    uint32_t operation;
    uint32_t request_size;
    const char *user; /* as in guest_setup, for this operation alone; "" for the sandbox's own */
};

struct exec_request {
    struct strv argv;    /* a program, or else... */
    const char *command; /* ...text for the shell, which reports its directory and variables */
    const char *cwd;
    struct strv env;
    uint64_t timeout_ms;  /* 0 for none */
    uint64_t spill_after; /* output longer than this is also kept in a file; 0 for never */
    bool has_input;       /* otherwise stdin is /dev/null */
    bool merge_stderr;
    bool terminal;
    uint32_t rows, columns;
    const char
        *spill_path; /* the file for spill_after, in GUEST_SPILLS; the guest names it if "" */
};

struct exec_reply {
    uint32_t status; /* as a shell reports it: 128 + N after signal N */
    bool timed_out;
    bool killed;           /* it did not stop when asked to */
    const char *exhausted; /* which of the sandbox's limits it ran into, in words; or "" */
    const char *spill_path;
    bool spill_cut;  /* the file holds only the beginning */
    const char *cwd; /* "" if the shell did not get to tell; `env` is then empty too */
    struct strv env;
};

/* FRAME_CONTROL. With a signal: send it to the program and all its descendants, and kill what is
 * left after the grace. With none: the terminal has a new size. */
struct control {
    uint32_t signal, grace_ms;
    uint32_t rows, columns;
};

struct file_request {
    const char *path;
};

#define READ_ALL UINT64_MAX

/* Lines are counted to the end of the file, unless more than this follows those that were sent. */
#define READ_COUNTED_MAX (64 * MIB)

struct read_request {
    const char *path;
    uint64_t offset, length; /* in bytes */
    bool by_lines;
    uint64_t skip_lines, lines;
};

struct read_reply {
    uint64_t size;
    bool is_cut; /* by `length` */
    bool is_counted;
    uint64_t total_lines;
};

struct write_request {
    const char *path;
    bool has_mode;
    uint32_t mode;
    bool takes_turns; /* with others that do, and with programs' edits */
};

struct stat_request {
    const char *path;
    bool follows;
};

struct remove_request {
    const char *path;
    bool is_recursive;
};

/* As unpacker_new() takes them. */
struct put_request {
    const char *path, *name;
};

/* Scans the workspace as fs/scan.h does, and keeps an inventory under `name`. The input names more
 * paths to count as stored or, if omitted, as large. The output is what differs from the inventory
 * `since`, or -ESTALE if that is lost. What has changed to or from a folder is first gone. */
struct scan_request {
    const char *since; /* "" for an empty one */
    const char *name;
    const char *obsolete; /* an inventory to remove */
    bool is_first;        /* the host has just put all of it there, and wants no output */
    struct strv globs, paths, above; /* as in scan_rules */
};

struct edit_request {
    const char *path;
    struct span old_text, new_text;
    bool replace_all;
    uint32_t manner; /* as in fs/edit.h */
};

struct edit_reply {
    uint64_t count, first_line;
};

enum search_flag {
    SEARCH_IGNORED = 1,    /* obeys no ignore file, and enters .git */
    SEARCH_PLAIN_DOTS = 2, /* only a dot in the glob matches one that starts a name */
    SEARCH_NO_FOLDERS = 4,
    SEARCH_DETAILED = 8, /* fills in every member of an entry */
};

struct search_request {
    const char *path;  /* to complete in the workspace, "" will do */
    const char *regex; /* grep only */
    const char *glob;  /* glob and grep; "" for every file */
    uint32_t entries_max;
    uint32_t text_max; /* longer lines are cut around the match */
    uint32_t flags;
    struct strv excluded; /* globs of what is neither found nor entered */
    uint64_t timeout_ms;  /* 0 for none */
};

/* For one that was decoded. */
static inline void search_request_drop(struct search_request *m) {
    strv_drop(&m->excluded);
}

#define SEARCH_ENTRIES_BYTES_MAX (WIRE_MESSAGE_MAX - KIB)

struct search_reply {
    struct span entries; /* one after another */
    bool is_unfinished;  /* it ran out of time or room */
    uint64_t unreadable; /* folders and files that had to be passed over */
};

enum entry_kind {
    ENTRY_FILE,
    ENTRY_FOLDER,
    ENTRY_LINK,
    ENTRY_OTHER
};

struct entry {
    const char *path; /* relative to the request's; "" if that is the file itself */
    uint32_t kind;
    uint64_t number;  /* list: the size. grep: the line */
    struct span text; /* list: a link's target. grep: the line, or part of it */
    bool cut_before, cut_after;
    uint32_t final_kind; /* of what it leads to; ENTRY_LINK if that is nothing */
    uint32_t mode;
    uint64_t modified_s; /* an int64_t */
    uint32_t modified_ns;
};

bool guest_setup_code(struct codec *c, struct guest_setup *m);
bool guest_info_code(struct codec *c, struct guest_info *m);
bool opening_code(struct codec *c, struct opening *m);
bool exec_request_code(struct codec *c, struct exec_request *m);
bool exec_reply_code(struct codec *c, struct exec_reply *m);
bool control_code(struct codec *c, struct control *m);
bool file_request_code(struct codec *c, struct file_request *m);
bool read_request_code(struct codec *c, struct read_request *m);
bool read_reply_code(struct codec *c, struct read_reply *m);
bool write_request_code(struct codec *c, struct write_request *m);
bool stat_request_code(struct codec *c, struct stat_request *m);
bool remove_request_code(struct codec *c, struct remove_request *m);
bool put_request_code(struct codec *c, struct put_request *m);
bool scan_request_code(struct codec *c, struct scan_request *m);
bool edit_request_code(struct codec *c, struct edit_request *m);
bool edit_reply_code(struct codec *c, struct edit_reply *m);
bool search_request_code(struct codec *c, struct search_request *m);
bool search_reply_code(struct codec *c, struct search_reply *m);
bool entry_code(struct codec *c, struct entry *m);

/* FRAME_END is empty after a success, and otherwise holds an errno and its message. */
#define ENDING_MAX (sizeof(struct err) + 16)
void ending_encode(struct buf *out, const struct err *failure);
int ending_decode(struct span body, struct err *e);
