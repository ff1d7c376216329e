/*
 * spec.h - the sandbox that a client asks for, as data, and what it is told about the one it got.
 *
 * These are the two greetings between client and keeper. Lists are owned, texts are borrowed, and
 * "" means none.
 */
#pragma once

#include "base/notice.h"
#include "gate/spec.h"
#include "runtime/mounts.h"
#include "wire/message.h"

#define RUNTIME_AUTO "auto"
#define RUNTIME_EXTERNAL "external"
#define RUNTIME_KUBERNETES "kubernetes"

/* The fault is in the settings, which only the runtime could tell. It is a usage error. */
#define RUNTIME_MISUSED (-EBADSLT)

/* 0 for none. One that the user asked for must be enforced; a default only where it can be. */
struct limit {
    uint64_t value;
    bool required;
};

struct limits {
    struct limit memory_bytes, millicpus, pids, disk_bytes;
};

/* To a place that is someone else's, or to a pod. */
struct connection_spec {
    const char *command; /* for the host's sh */
    uint64_t patience_ms, lease_ms;
    bool leaves_running;
};

struct cluster_spec {
    const char *context, *namespace; /* none for kubectl's own choice */
    struct strv pull_secrets;        /* only the keeper owns this */
    const char *patch;               /* its text */
    const char *security;            /* "auto", "baseline" or "restricted" */
    uint64_t queue_ms, timeout_ms;
    bool keeps_network; /* the pod is not shut in */
};

struct spec {
    uint32_t version;
    const char *runtime;    /* a runtime's name, or RUNTIME_AUTO */
    const char *image;      /* none for the runtime's own default */
    const char *dockerfile; /* to build the image from instead */
    const char *workspace;  /* its folder on the host, if the sandbox is one */
    const char *kept;       /* a folder within that, for the runtime's own files */
    const char *project;    /* its real path; none for an empty /workspace */
    struct strv hidden;   /* patterns for what in gate.folder, the project, no build may be sent */
    bool holds_copy;      /* the project is not mounted: /workspace is empty, and on disk */
    struct mounts mounts; /* the project's among them */
    const char *user;     /* to run as, if not the host's */
    const char *git_config; /* for the sandbox's ~/.gitconfig */
    struct limits limits;
    const char *oci_runtime, *gpus; /* for an engine */
    struct connection_spec connection;
    struct cluster_spec cluster;
    struct gate_spec gate;
};

/* The guest's own greeting, a guest_info, follows it in the same frame. */
struct started {
    const char *id;
    const char *socket_path; /* one connection there for each operation */
    const char *runtime, *image;
    const char *authority; /* the certificate that the gate signs with, as PEM; if it has secrets */
};

bool spec_code(struct codec *c, struct spec *m);
bool started_code(struct codec *c, struct started *m);
bool notice_code(struct codec *c, struct notice *m);
