#include "sandbox/running.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/paths.h"
#include "core/file.h"
#include "core/mem.h"
#include "runtime/claim.h"

#define STATUS_PATIENCE_MS 3000

static void running_sandbox_drop(struct running_sandbox *sandbox) {
    free(sandbox->id);
    free(sandbox->socket_path);
    free(sandbox->folder);
    strv_drop(&sandbox->ports);
}

void running_drop(struct running *running) {
    for (size_t i = 0; i < running->count; i++) {
        running_sandbox_drop(&running->items[i]);
    }
    free(running->items);
}

static bool take_status(void *context, struct span body) {
    struct running_sandbox *sandbox = context;
    struct gate_status status = {0};

    if (sandbox->folder || !gate_status_code(DECODE_FROM(body), &status)) {
        strv_drop(&status.ports);
        return false;
    }
    sandbox->folder = xstrdup(status.folder);
    sandbox->mode = status.mode;
    sandbox->ports = status.ports;
    return true;
}

static void add_if_alive(struct running *running, const char *folder, const char *name) {
    struct running_sandbox sandbox = {xmemdup(name, strlen(name) - strlen(CLAIM_SOCKET_SUFFIX)),
                                      xasprintf("%s/%s", folder, name)};
    struct cancel cancel = {-1, clock_deadline_ms(STATUS_PATIENCE_MS)};
    struct stat st;

    if (stat(sandbox.socket_path, &st) < 0 ||
        gate_call(sandbox.socket_path, (struct gate_command){GATE_STATUS},
                  (struct gate_reader){take_status, &sandbox}, &cancel, &(struct err){0}) < 0 ||
        !sandbox.folder) {
        running_sandbox_drop(&sandbox);
        return;
    }
    sandbox.age_s = MAX(time(NULL) - st.st_mtime, 0);
    running->items = xgrow(running->items, running->count, sizeof *running->items);
    running->items[running->count++] = sandbox;
}

static int oldest_first(const void *a, const void *b) {
    const struct running_sandbox *one = a, *other = b;

    return (one->age_s < other->age_s) - (one->age_s > other->age_s);
}

int running_find(struct running *out, struct err *e) {
    SCOPED(mem) char *folder = NULL;

    if (paths_runtime(&folder, e) < 0) {
        return e->code;
    }
    SCOPED(dir) DIR *dir = opendir(folder);
    if (!dir) {
        return err_sys(e, "list %s", folder);
    }
    for (const struct dirent *entry; (entry = dir_next(dir));) {
        if (span_ends(span_of(entry->d_name), CLAIM_SOCKET_SUFFIX)) {
            add_if_alive(out, folder, entry->d_name);
        }
    }
    if (out->count > 1) {
        qsort(out->items, out->count, sizeof *out->items, oldest_first);
    }
    return 0;
}

int running_join(const char *id, const struct notifier *notifier, const struct cancel *cancel,
                 struct sandbox **out, struct err *e) {
    SCOPED(mem) char *folder = NULL;

    if (paths_runtime(&folder, e) < 0) {
        return e->code;
    }
    SCOPED(mem) char *path = xasprintf("%s/%s" CLAIM_SOCKET_SUFFIX, folder, id);
    bool is_there = !strchr(id, '/') && access(path, F_OK) == 0;
    int r = is_there ? sandbox_join(path, &(struct wish){0}, notifier, cancel, out, e) : -ENOENT;
    if (r == -ENOENT || r == LEASE_NOT_NOW) {
        return err_set(e, SANDBOX_LOST,
                       "no sandbox \"%.60s\" is running. One lasts only while a client holds it",
                       id);
    }
    return r < 0 && !cancel_is_cause(r) ? err_wrap(e, "join the sandbox %s", id) : r;
}
