/*
 * The native runtime: Linux namespaces, with no daemon and no need for root.
 *
 * All that it makes but the cgroups belongs to the guest's namespaces, and ends with the guest.
 */
#include <signal.h>
#include <sys/socket.h>

#include "base/process.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "runtime/native/enter.h"
#include "runtime/native/root.h"
#include "runtime/runtime.h"

struct native {
    struct instance instance;
    pid_t pid; /* 0 when there is none to reap */
    int diagnostics;
    struct cgroups cgroups;
};

static bool setting_is(const char *path, const char *value) {
    SCOPED(buf) struct buf text = BUF_INIT(64);
    struct err ignored;

    return file_read(AT_FDCWD, path, &text, &ignored) == 0 &&
           span_is(span_trim(buf_span(&text)), value);
}

static const char *advice(int code) {
    if (code == -ENOSYS) {
        return "It needs Linux 5.12 or later; use --sandbox docker";
    }
    if (setting_is("/proc/sys/user/max_user_namespaces", "0")) {
        return "User namespaces are turned off: raise the sysctl user.max_user_namespaces, or use "
               "--sandbox docker";
    }
    if (geteuid() != 0 && setting_is("/proc/sys/kernel/unprivileged_userns_clone", "0")) {
        return "User namespaces are turned off: set the sysctl kernel.unprivileged_userns_clone to "
               "1, or use --sandbox docker";
    }
    if (geteuid() != 0 &&
        setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1")) {
        return "AppArmor restricts user namespaces here: run scripts/allow-namespaces, which "
               "installs a profile for hutch alone, or use --sandbox docker";
    }
    return "It needs user namespaces, which most containers forbid; try --sandbox docker";
}

static int launch_guest(struct native *native, const struct spec *spec, struct err *e) {
    SCOPED(plan) struct plan plan = {0};
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        return err_sys(e, "make a socket pair");
    }
    native->instance.stream = ends[0];
    SCOPED(fd) int stream = ends[1];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0) {
        return err_sys(e, "make a pipe");
    }
    native->diagnostics = ends[0];
    SCOPED(fd) int diagnostics = ends[1];

    root_plan(spec, &native->cgroups, &plan);
    return enter_sandbox(&plan, stream, diagnostics, &native->pid, e);
}

static int native_start(const struct launch *launch, struct instance **out, struct err *e) {
    const char *image = launch->spec->image;

    if (*image && strcmp(image, ROOT_HOST) != 0) {
        return err_set(e, -ENOENT,
                       "the native sandbox has only the image \"" ROOT_HOST "\". For %s, use "
                       "--sandbox docker",
                       image);
    }
    struct native *native = xcalloc(1, sizeof *native);
    *native = (struct native){{&runtime_native, ROOT_HOST, -1}, .diagnostics = -1};
    *out = &native->instance;
    if (cgroups_create(&native->cgroups, launch, e) < 0) {
        return e->code;
    }
    if (launch_guest(native, launch->spec, e) < 0) {
        return err_set(e, RUNTIME_UNAVAILABLE, "cannot make a native sandbox: %s. %s", e->msg,
                       advice(e->code));
    }
    return 0;
}

/* Process 1 can be reaped only when every other process in its namespace is gone. */
static int end_guest(struct native *native) {
    pid_t pid = native->pid;

    native->pid = 0;
    return pid > 0 && kill(pid, SIGKILL) == 0 ? process_wait(pid) : -1;
}

static void native_explain(struct instance *instance, struct err *e) {
    struct native *native = (struct native *)instance;
    SCOPED(buf) struct buf last_words = BUF_INIT(sizeof e->msg);

    int status = end_guest(native);
    fd_read_all(native->diagnostics, &last_words);
    runtime_describe_exit(status, buf_span(&last_words), e);
}

static bool native_destroy(struct instance *instance) {
    struct native *native = (struct native *)instance;

    end_guest(native);
    fd_drop(&instance->stream);
    fd_drop(&native->diagnostics);
    bool all_gone = cgroups_remove(&native->cgroups);
    free(native);
    return all_gone;
}

static bool native_sweep(const char *id, const char *note) {
    (void)id;
    return cgroups_sweep(note);
}

const struct runtime runtime_native = {
    .name = "native",
    .start = native_start,
    .explain = native_explain,
    .destroy = native_destroy,
    .sweep = native_sweep,
};
