/*
 * The native runtime: Linux namespaces, with no daemon and no need for root.
 *
 * All that it makes but the cgroups and its storage belongs to the guest's namespaces, and ends
 * with the guest.
 */
#include <signal.h>
#include <sys/socket.h>
#include <sys/utsname.h>

#include "base/process.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "runtime/native/enter.h"
#include "runtime/native/origin.h"
#include "runtime/native/root.h"
#include "runtime/native/storage.h"
#include "runtime/runtime.h"

/* In a claim, after the cgroups. A path may hold a newline, so it runs to the end. */
#define SCRATCH_NOTE "scratch "

struct native {
    struct instance instance;
    pid_t pid; /* 0 when there is none to reap */
    int diagnostics;
    struct cgroups cgroups;
    struct storage storage;
    struct origin origin;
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

static int connect_guest(struct native *native, struct entrance *entrance, struct err *e) {
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        return err_sys(e, "make a socket pair");
    }
    native->instance.stream = ends[0];
    entrance->stream = ends[1];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0) {
        return err_sys(e, "make a pipe");
    }
    native->diagnostics = ends[0];
    entrance->diagnostics = ends[1];
    return 0;
}

static int launch_guest(struct native *native, const struct spec *spec, struct err *e) {
    const struct image *image = origin_image(&native->origin);
    struct root root = {image, native->storage.path, native->storage.is_kept};
    SCOPED(entrance) struct entrance entrance = ENTRANCE_INIT;
    SCOPED(plan) struct plan plan = {0};
    char *no_variables[] = {NULL};

    root_plan(&root, spec, &native->cgroups, &plan);
    entrance.plan = &plan;
    entrance.env = image && image->env.items ? image->env.items : no_variables;
    if (connect_guest(native, &entrance, e) == 0 &&
        enter_prepare(&entrance, &native->pid, e) == 0) {
        if (storage_record_guest(&native->storage, native->pid, e) < 0) {
            return e->code;
        }
        if (enter_proceed(&entrance, e) == 0) {
            return 0;
        }
    }
    if (e->code == -E2BIG) {
        return err_set(e, -E2BIG, "the variables of the image %s are too large to be passed on",
                       native->instance.image);
    }
    return err_set(e, RUNTIME_UNAVAILABLE, "cannot make a native sandbox: %s. %s", e->msg,
                   entrance.advice ? entrance.advice : advice(e->code));
}

static int open_kept(struct native *native, const struct launch *launch, struct err *e) {
    if (launch->spec->limits.disk_bytes.value > 0) {
        return err_set(e, -ENOTSUP,
                       "cannot enforce --disk: a native workspace's files are a plain folder on "
                       "your disk. Leave out --disk or --workspace");
    }
    if (storage_open_kept(&native->storage, launch->spec->kept, launch->cancel, e) < 0) {
        return e->code;
    }
    if (!storage_can_hold_overlay(native->storage.path)) {
        notify(launch->notifier, NOTICE_INFO,
               "%s is on a file system that overlayfs cannot write to, so /usr and /opt are "
               "read-only, and no image can start",
               native->storage.path);
    }
    return origin_open_kept(&native->origin, &native->storage, launch, e);
}

static bool tmpfs_has_user_attributes(void) {
    struct utsname kernel;
    return uname(&kernel) == 0 && strverscmp(kernel.release, "6.6") >= 0;
}

/* Packages and a copy of the project should not have to fit in memory. But only the size of a tmpfs
 * can enforce --disk, and the bare host root starts sooner on one. */
static int open_scratch(struct native *native, const struct launch *launch, struct err *e) {
    SCOPED(buf) struct buf note = BUF_INIT(5 * PATH_MAX);
    const struct spec *spec = launch->spec;
    bool has_image = origin_image(&native->origin) != NULL;
    bool wants_disk = (has_image || spec->holds_copy) && spec->limits.disk_bytes.value == 0;
    SCOPED(mem) char *path = wants_disk ? storage_scratch_path(launch->claim->id) : NULL;

    if (!path) {
        if (has_image && !tmpfs_has_user_attributes()) {
            notify(launch->notifier, NOTICE_INFO,
                   "the sandbox's files are in memory, where before Linux 6.6 a folder of the "
                   "image cannot be removed or replaced");
        } else if (wants_disk) {
            notify(launch->notifier, NOTICE_DETAIL,
                   "the sandbox's files are in memory: hutch's data folder cannot take them");
        }
        return 0;
    }
    cgroups_add_note(&native->cgroups, &note);
    buf_printf(&note, SCRATCH_NOTE "%s", path);
    if (claim_note(launch->claim, runtime_native.name, buf_text(&note), e) < 0) {
        return e->code;
    }
    return storage_open_scratch(&native->storage, path, e);
}

static int native_start(const struct launch *launch, struct instance **out, struct err *e) {
    struct native *native = xcalloc(1, sizeof *native);
    bool is_kept = *launch->spec->kept;

    *native = (struct native){{&runtime_native, .stream = -1},
                              .diagnostics = -1,
                              .storage = STORAGE_INIT,
                              .origin = ORIGIN_INIT};
    *out = &native->instance;
    if (cgroups_create(&native->cgroups, launch, e) < 0 ||
        (is_kept ? open_kept(native, launch, e) : origin_open(&native->origin, launch, e)) < 0 ||
        (!is_kept && open_scratch(native, launch, e) < 0)) {
        return e->code;
    }
    native->instance.image = native->origin.name;
    return launch_guest(native, launch->spec, e);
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
    all_gone &= storage_close(&native->storage);
    origin_drop(&native->origin);
    free(native);
    return all_gone;
}

static bool native_sweep(const char *id, const char *note) {
    struct span rest = span_of(note), line;

    while (!span_skip(&rest, SCRATCH_NOTE) && span_split(&rest, '\n', &line)) {
    }
    bool all_gone = !span_ends(rest, id) || storage_sweep(rest.ptr);
    return cgroups_sweep(note) && all_gone;
}

const struct runtime runtime_native = {
    .name = "native",
    .start = native_start,
    .explain = native_explain,
    .destroy = native_destroy,
    .sweep = native_sweep,
    .discard = storage_discard,
    .inspect = origin_inspect,
};
