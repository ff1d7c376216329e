#include "runtime/runtime.h"

#include <signal.h>

#include "image/store.h"
#include "runtime/native/root.h"

static const struct runtime *const runtimes[] = {&runtime_docker, &runtime_native,
                                                 &runtime_kubernetes, &runtime_external, NULL};

static const struct runtime *find(const char *name) {
    for (size_t i = 0; runtimes[i]; i++) {
        if (strcmp(runtimes[i]->name, name) == 0) {
            return runtimes[i];
        }
    }
    return NULL;
}

static int start(const struct runtime *runtime, const struct launch *launch, struct instance **out,
                 struct err *e) {
    struct instance *instance = NULL;

    if (runtime->start(launch, &instance, e) < 0) {
        if (instance) {
            runtime->destroy(instance);
        }
        return e->code;
    }
    *out = instance;
    return 0;
}

int runtime_inspect(const struct started *started, const struct cancel *cancel, json_t **out,
                    struct err *e) {
    const struct runtime *runtime = find(started->runtime);

    *out = NULL;
    return runtime && runtime->inspect ? runtime->inspect(started->image, cancel, out, e) : 0;
}

static bool store_has(const char *name) {
    SCOPED(image) struct image image = IMAGE_INIT;
    return *name && image_open(name, &image, &(struct err){0}) == 0;
}

/* The first sentence is the cause; the rest is advice for those who insist on Docker. */
static struct span cause_of(const struct err *e) {
    const char *advice = strstr(e->msg, ". ");
    return span_head(span_of(e->msg), advice ? (size_t)(advice - e->msg) : SIZE_MAX);
}

/* An image that the user named is the same on either. One that only hutch's store has may be in no
 * registry, so Docker pulls it only if the native runtime turns out not to work. */
static int start_any(const struct launch *launch, struct instance **out, struct err *e) {
    const struct spec *spec = launch->spec;
    struct launch first = *launch;
    struct err docker;

    if (strcmp(spec->image, ROOT_HOST) == 0) {
        return start(&runtime_native, launch, out, e);
    }
    if (*spec->oci_runtime || *spec->gpus) {
        return start(&runtime_docker, launch, out, e);
    }
    first.forbids_pull = store_has(spec->image);
    int r = start(&runtime_docker, &first, out, e);
    if (r != RUNTIME_UNAVAILABLE) {
        return r;
    }
    docker = *e;
    notify(launch->notifier, NOTICE_INFO, "using the native sandbox: %.*s",
           SPAN_ARG(cause_of(&docker)));
    r = start(&runtime_native, launch, out, e);
    if (r == RUNTIME_UNAVAILABLE && first.forbids_pull &&
        start(&runtime_docker, launch, out, &docker) == 0) {
        notify(launch->notifier, NOTICE_INFO, "using Docker after all: %.*s",
               SPAN_ARG(cause_of(e)));
        return 0;
    }
    if (r < 0 && !cancel_is_cause(r) && *spec->image) {
        return err_set(e, r, "%s. Docker was tried first: %.*s", e->msg,
                       SPAN_ARG(cause_of(&docker)));
    }
    return r;
}

int runtime_start(const struct launch *launch, struct instance **out, struct err *e) {
    const char *name = launch->spec->runtime;
    const struct runtime *runtime = find(name);

    if (mounts_verify(&launch->spec->mounts, e) < 0) {
        return e->code;
    }
    if (strcmp(name, RUNTIME_AUTO) == 0) {
        return start_any(launch, out, e);
    }
    return runtime ? start(runtime, launch, out, e) : err_set(e, -EINVAL, "no runtime %s", name);
}

int runtime_discard(const char *kept, struct err *e) {
    for (size_t i = 0; runtimes[i]; i++) {
        if (runtimes[i]->discard && runtimes[i]->discard(kept, e) < 0) {
            return e->code;
        }
    }
    return 0;
}

static bool sweep_one(const char *id, const char *runtime_name, const char *note) {
    const struct runtime *runtime = find(runtime_name);
    return runtime && runtime->sweep && runtime->sweep(id, note);
}

void runtime_sweep(const struct claim *own) {
    claim_sweep(own, sweep_one);
}

void runtime_describe_exit(int status, struct span last_words, struct err *e) {
    last_words = span_trim(last_words);
    const char *colon = last_words.len > 0 ? ": " : "";

    if (status < 0) {
        err_set(e, -ESHUTDOWN, "the sandbox is gone%s%.*s", colon, SPAN_ARG(last_words));
    } else if (status == 128 + SIGKILL) {
        err_set(e, -ESHUTDOWN,
                "the sandbox was killed, from outside or because it was out of memory");
    } else if (status == 128 + SIGTERM) {
        err_set(e, -ESHUTDOWN, "the sandbox was stopped from outside");
    } else {
        err_set(e, -ESHUTDOWN, "the sandbox exited with status %d%s%.*s", status, colon,
                SPAN_ARG(last_words));
    }
}
