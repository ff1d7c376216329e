/*
 * option.h - every setting, in one table, from which flags, variables, config keys and help follow.
 *
 * To add one: a member in `struct settings`, and a row in option.c.
 */
#pragma once

#include "config/extension.h"
#include "core/err.h"
#include "core/span.h"
#include "core/strv.h"

#define OPTIONS_MAX 128
#define OPTION_SOURCE_DEFAULT "default"

struct proxy {
    char *url;          /* NULL to go direct */
    const char *source; /* "--proxy", or a variable's name */
};

struct proxies {
    struct proxy http, https; /* by the scheme of what is asked for */
    char *bypass;
};

/* A text is NULL and a number 0 where nothing set it, unless its row has a default. */
struct settings {
    const char *runtime, *image, *working_dir, *mount, *user, *oci_runtime, *gpus;
    const char *dockerfile, *workspace;
    const char *connect;
    int64_t connect_timeout_ms, lease_ms;
    bool removes, leaves_running, is_pristine;
    const char *kube_context, *kube_namespace, *kube_patch, *kube_security;
    struct strv kube_pull_secrets;
    int64_t kube_queue_ms, kube_timeout_ms;
    struct strv volumes, private_folders, hidden, env;
    uint64_t memory_bytes, disk_bytes, pids;
    double cpus;

    const char *net, *setup, *proxy, *no_proxy, *ca_file;
    struct strv allow, deny, secrets, publish;
    struct strv host_groups;   /* NAME=RULE for each member */
    struct strv group_uses;    /* NAME=SOURCE for each @NAME */
    struct strv secret_values; /* NAME=VALUE, as they were in the environment */
    struct strv withheld;      /* the names of the variables that hold a key, secret or password */
    struct proxies proxies;    /* what `proxy`, `no_proxy` and the environment come to */

    const char *model, *base_url, *provider, *reasoning;
    uint64_t context_tokens, max_output_tokens;
    int64_t idle_timeout_ms;
    const char *api_key, *openai_api_key, *lm_studio_api_key, *anthropic_api_key;
    const char *api_key_url; /* the URL that stood beside api_key in its file */
    double temperature;      /* negative where nothing set it */

    uint64_t max_turns;
    int64_t timeout_ms, command_timeout_ms;
    const char *check, *schema;
    struct strv ask, attachments;

    const char *resume, *store, *format;
    bool continues, no_store, all;

    const char *patch, *snapshot;
    bool no_snapshot, stat, color, redo, force;

    const char *instructions;
    const char *tools; /* names between commas */
    struct strv skills;
    struct extensions extensions;

    uint64_t jobs, attempts;
    const char *out;

    const char *task_file, *config, *id;
    bool json, events, trust, revoke, dry_run, retries_failed, verbose, help, version;

    struct strv files;       /* the config files that were applied */
    struct strv own_files;   /* real paths that a command keeps out of snapshots and copies */
    bool runs_nothing;       /* the command can then take a workspace as it finds it */
    bool project_holds_home; /* known only once a project's file has been read */
    bool is_derived;         /* by settings_derive() */

    /* A batch lends these to its tasks. */
    const char *found_url; /* where `model` was found, so that nobody looks again */
    const char *found_provider;
    const char *foreign_folders[2]; /* real paths that no link may lead out of, or NULL */

    struct {
        char *text;       /* the value as it was given */
        char *source;     /* "--model", "HUTCH_MODEL", "PATH:LINE" or OPTION_SOURCE_DEFAULT */
    } given[OPTIONS_MAX]; /* by row */
};

#define SETTINGS_INIT ((struct settings){.temperature = -1})

void settings_drop(struct settings *settings);

/* Settings that start as `origin` is, for option_set() and for another thread. They borrow from
 * `origin`, which must not change while they last. */
struct settings settings_derive(const struct settings *origin);

/* As getenv(), but of the withheld variables it knows only the keys that are in use. */
const char *settings_getenv(const struct settings *settings, const char *name);

/* Keeps a variable from every process that hutch starts. */
void settings_withhold(struct settings *settings, const char *name);

/* These two have a default that holds only where it can be enforced, so it is not in the table. */
uint64_t settings_memory_bytes(const struct settings *settings);
uint64_t settings_pids(const struct settings *settings);

/* Whether they rule an engine out. */
bool settings_choose_native(const struct settings *settings);

/* Whether the sandbox is a place that someone else owns and limits. */
bool settings_choose_external(const struct settings *settings);

bool settings_choose_kubernetes(const struct settings *settings);

/* Whether a pod is left in the cluster's network, beside the gate. */
bool settings_keep_cluster_network(const struct settings *settings);

enum option_type {
    OPTION_SWITCH,
    OPTION_TEXT,
    OPTION_CHOICE,
    OPTION_URL,
    OPTION_KEY,   /* never shown, never a flag, and withheld once read */
    OPTION_LIST,  /* may be given many times, and each source adds to the others */
    OPTION_TABLE, /* a list of NAME=ITEM, in a file a table of lists; never a flag */
    OPTION_PATH,  /* made absolute; in a file, it starts from that file's folder */
    OPTION_PATHS, /* a list of those */
    OPTION_NAMES, /* between commas, or in a file a list; a later source replaces them all */
    OPTION_COUNT,
    OPTION_SIZE,
    OPTION_SHARE, /* a number above 0 */
    OPTION_NUMBER,
    OPTION_SECONDS,
};

/* A command takes the options of some of these groups. */
enum option_group {
    OPTIONS_SANDBOX = 1 << 0,
    OPTIONS_MODEL = 1 << 1,
    OPTIONS_AGENT = 1 << 2,
    OPTIONS_TIME = 1 << 3,
    OPTIONS_TASK = 1 << 4,
    OPTIONS_JSON = 1 << 5,
    OPTIONS_TRUST = 1 << 6,
    OPTIONS_GENERAL = 1 << 7,
    OPTIONS_NETWORK = 1 << 8,
    OPTIONS_RUNNING = 1 << 9,
    OPTIONS_RESUME = 1 << 10,
    OPTIONS_STORED = 1 << 11,
    OPTIONS_EXTEND = 1 << 12,
    OPTIONS_DIFF = 1 << 13,
    OPTIONS_WORKSPACES = 1 << 14,
    OPTIONS_IMAGES = 1 << 15,
    OPTIONS_PRUNE = 1 << 16,
    OPTIONS_PROJECT = 1 << 17,
    OPTIONS_APPLY = 1 << 18,
    OPTIONS_UNDO = 1 << 19,
    OPTIONS_TOOLS = 1 << 20,
    OPTIONS_ATTACH = 1 << 21,
    OPTIONS_BATCH = 1 << 22,
};

/* What a project's own file may do with an option until the user trusts it; see reach.h. */
enum option_reach {
    PROJECT_MAY_NOT,
    PROJECT_MAY_TIGHTEN, /* leave reach_looseness() no greater than it was */
    PROJECT_MAY_SET,
};

struct option {
    const char *name; /* the flag; with a key, also the variable HUTCH_NAME */
    char letter;
    unsigned groups;
    enum option_type type;
    unsigned offset;          /* of its member in struct settings */
    const char *value;        /* its name in the help; for a choice, the list: "a|b|c" */
    const char *keys[3];      /* in a config file: the key, then its other spellings */
    const char *variables[2]; /* other programs' variables that mean the same */
    enum option_reach reach;
    int (*check)(const char *text, struct err *e); /* beyond its type; see option_set() */
    const char *rival; /* a text or path that this unsets, if an earlier source has set it */
    const char *fallback;
    const char *help;
};

extern const struct option options[];
extern const size_t option_count;

/* The row of the member at this offset in struct settings. */
const struct option *option_of(size_t offset);
#define OPTION_OF(member) option_of(offsetof(struct settings, member))

bool option_is_flag(const struct option *option);
bool option_is_list(const struct option *option);
bool option_is_number(const struct option *option);

/* Where its value came from, as in `given`; NULL if nobody has set it. */
const char *option_source(const struct option *option, const struct settings *settings);
bool option_came_as_flag(const struct option *option, const struct settings *settings);

/* HUTCH_NAME; the caller frees it. */
char *option_variable(const struct option *option);

/* A value as it may be shown: with no key, password or value of a variable. The caller frees it. */
char *option_conceal(const struct option *option, const char *text);

/* The place of `text` among the option's choices, or -1. */
int option_choice(const struct option *option, const char *text);

/* Moves the first of an OPTION_NAMES value's names to `name`. False once there is none. */
bool option_next_name(struct span *names, struct span *name);
bool option_has_name(const char *names, struct span name);

/* A workspace's name. The message starts as that of option_set(). */
int option_check_workspace(const char *name, struct err *e);

/* The same for the name of a namespace or a secret. */
int option_check_kube_name(const char *name, struct err *e);

/* Checks a value and stores it. The message starts with what is expected: "must be ...". */
int option_set(const struct option *option, struct settings *settings, const char *text,
               const char *source, struct err *e);

/* As if no source had given it. For a list, or for text with no fallback. */
void option_unset(const struct option *option, struct settings *settings);
