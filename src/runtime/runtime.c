#include "runtime/runtime.h"

#include <signal.h>

#include "runtime/native/root.h"

/* In the order that "auto" tries them. */
static const struct runtime *const runtimes[] = {&runtime_docker, &runtime_native, NULL};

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

/* An image that the user named decides the runtime, as do options that only an engine has. */
static int start_any(const struct launch *launch, struct instance **out, struct err *e) {
    const char *image = launch->spec->image;

    if (*image || *launch->spec->oci_runtime || *launch->spec->gpus) {
        return start(strcmp(image, ROOT_HOST) == 0 ? &runtime_native : &runtime_docker, launch, out,
                     e);
    }
    int r = start(&runtime_docker, launch, out, e);
    if (r != RUNTIME_UNAVAILABLE) {
        return r;
    }
    /* The first sentence is the cause; the rest is advice for those who insist on Docker. */
    const char *advice = strstr(e->msg, ". ");
    notify(launch->notifier, NOTICE_INFO, "using the native sandbox: %.*s",
           advice ? (int)(advice - e->msg) : (int)sizeof e->msg, e->msg);
    return start(&runtime_native, launch, out, e);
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
    return runtime && runtime->sweep(id, note);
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
