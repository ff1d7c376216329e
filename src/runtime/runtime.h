/*
 * runtime.h - the ways to make a sandbox.
 *
 * A runtime starts the guest somewhere confined, hands over its stream, and destroys what it
 * started. That is all: everything else is written once, above the stream. Runtimes run in the
 * keeper, before and after its event loop, and may block.
 */
#pragma once

#include "base/cancel.h"
#include "base/json.h"
#include "runtime/claim.h"
#include "runtime/spec.h"

#define GUEST_PATH GUEST_FOLDER "/" GUEST_NAME
#define GUEST_HOSTNAME "hutch"
#define GUEST_SCRATCH_OPTIONS "mode=1777,size=256m"
#define RUNTIME_DEFAULT_IMAGE "ubuntu:24.04"

/* The runtime cannot be used on this machine just now, which is a reason to try the next. */
#define RUNTIME_UNAVAILABLE (-ENOPKG)

struct launch {
    const struct spec *spec;
    const struct claim *claim;
    const struct notifier *notifier;
    const struct cancel *cancel;
    bool forbids_pull; /* an image that the runtime lacks makes it unavailable */
};

/* Runtimes embed this first. */
struct instance {
    const struct runtime *runtime;
    const char *image;
    int stream;               /* to and from the guest */
    bool mounts_follow_links; /* that an earlier run has left, so the guest must check them */
    uint64_t lease_ms; /* for a stream that may go silent and never end; 0 for one that cannot */
    struct pod_setup pod;

    /* Adds the guest's part of what was read from the stream to `out`, and never more than `in`.
     * NULL if all of it is the guest's. */
    void (*unwrap)(struct instance *instance, struct span in, struct buf *out);
};

struct runtime {
    const char *name;

    /* Sets *out as soon as there is anything to destroy, even if it then fails. */
    int (*start)(const struct launch *launch, struct instance **out, struct err *e);

    /* The stream has ended by itself: says why, as far as that can be known. */
    void (*explain)(struct instance *instance, struct err *e);

    /* Returns once all is gone, or false if that could not be made sure of. */
    bool (*destroy)(struct instance *instance);

    /* Removes what a dead keeper left, given the note in its claim. False to be asked again.
     * NULL if the runtime makes no note. */
    bool (*sweep)(const char *id, const char *note);

    /* With spec->kept, destroy() and sweep() only stop the sandbox, and the next start() with that
     * folder finds its files again. This removes them, and leaves the folder. It is not running. */
    int (*discard)(const char *kept, struct err *e);

    /* The "config" of an image that it has, as OCI defines that. NULL if it knows no images. */
    int (*inspect)(const char *image, const struct cancel *cancel, json_t **out, struct err *e);
};

extern const struct runtime runtime_docker, runtime_native, runtime_kubernetes, runtime_external;

/* Starts the runtime that the spec names or, for "auto", the first that can be used. */
int runtime_start(const struct launch *launch, struct instance **out, struct err *e);

/* Has each runtime discard what it has in the folder. */
int runtime_discard(const char *kept, struct err *e);

/* What the image of a running sandbox says of itself, which is not trusted. May be NULL. */
int runtime_inspect(const struct started *started, const struct cancel *cancel, json_t **out,
                    struct err *e);

/* Cleans up after keepers that were killed. */
void runtime_sweep(const struct claim *own);

/* For explain(): the guest's exit status, or -1, and what it wrote to stderr, in one message. */
void runtime_describe_exit(int status, struct span last_words, struct err *e);

/* The static program to run as GUEST_PATH. */
struct span runtime_guest_program(void);
