#include "runtime/docker/demands.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "core/mem.h"
#include "runtime/docker/container.h"

#define CGROUP_FIX "A rootless engine needs cgroup v2 with that controller delegated to you"
#define DISK_FIX "It takes overlay2 on XFS mounted with pquota, btrfs or ZFS"
#define PODMAN_RUNTIME_FIX "Start it as `podman --runtime NAME system service`"
#define RUNTIME_FIX "Add it to \"runtimes\" in Docker's daemon.json"
#define GPU_FIX "It takes Docker with the NVIDIA Container Toolkit"

static const struct cgroup_limit {
    const char *flag, *controller;
    size_t offset;       /* in struct limits */
    const char *ability; /* in the engine's description of itself */
    const char *setting; /* in a container's HostConfig */
    const char *warning; /* part of what is said when it is dropped */
} cgroup_limits[] = {
    {"--memory", "memory", offsetof(struct limits, memory_bytes), "MemoryLimit", "Memory",
     "memory limit cap"},
    {"--cpus", "cpu", offsetof(struct limits, millicpus), "CpuCfsQuota", "NanoCpus", "cpu cfs"},
    {"--pids", "pids", offsetof(struct limits, pids), "PidsLimit", "PidsLimit", "pids limit"},
};

/* These either keep a quota or refuse it. Others, such as containerd's image store, ignore it. */
static const char *const quota_drivers[] = {"overlay2", "overlay", "btrfs", "zfs", "devicemapper"};

static const struct limit *limit_of(const struct spec *spec, const struct cgroup_limit *kind) {
    return (const struct limit *)((const char *)&spec->limits + kind->offset);
}

static bool demands_anything(const struct spec *spec) {
    const struct limits *limits = &spec->limits;

    return limits->memory_bytes.required || limits->millicpus.required || limits->pids.required ||
           limits->disk_bytes.required || *spec->oci_runtime || *spec->gpus;
}

static int refuse(const char *flag, const char *reason, const char *fix, struct err *e) {
    return err_set(e, -ENOTSUP, "the engine cannot honour %s: %.*s. %s; or leave %s out", flag,
                   (int)(strlen(reason) - span_ends(span_of(reason), ".")), reason, fix, flag);
}

static int go_without(const struct launch *launch, const struct cgroup_limit *kind,
                      const char *reason, struct err *e) {
    const struct limit *limit = limit_of(launch->spec, kind);

    if (limit->required) {
        return refuse(kind->flag, reason, CGROUP_FIX, e);
    }
    if (limit->value > 0) {
        notify(launch->notifier, NOTICE_DETAIL, "the engine does not keep the default of %s: %s",
               kind->flag, reason);
    }
    return 0;
}

static int check_cgroups(const struct launch *launch, const json_t *info, struct err *e) {
    /* Rootless Docker on cgroup v1 lists the kernel's abilities, and uses none of them. */
    bool has_none = span_is(json_get_span(info, "CgroupDriver"), "none");
    uint64_t cpus = json_get_count(info, "NCPU");

    for (size_t i = 0; i < COUNT(cgroup_limits); i++) {
        const struct cgroup_limit *kind = &cgroup_limits[i];
        if ((has_none || json_is_false(json_object_get(info, kind->ability))) &&
            go_without(launch, kind, "it has no cgroup for that", e) < 0) {
            return e->code;
        }
    }
    if (cpus > 0 && launch->spec->limits.millicpus.value > cpus * 1000) {
        return err_set(e, -ENOTSUP,
                       "--cpus is more than the engine's machine has. Ask for %" PRIu64 " at most",
                       cpus);
    }
    return 0;
}

static int check_storage(const json_t *info, struct err *e) {
    const char *driver = json_get_text(info, "Driver");

    for (size_t i = 0; i < COUNT(quota_drivers); i++) {
        if (strcmp(driver, quota_drivers[i]) == 0) {
            return 0;
        }
    }
    SCOPED(mem) char *reason = xasprintf("its storage driver, %s, keeps no quotas", driver);
    return refuse("--disk", reason, DISK_FIX, e);
}

static int check_runtime(const char *wanted, const json_t *info, struct err *e) {
    SCOPED(buf) struct buf reason = BUF_INIT(512);
    json_t *runtimes = json_object_get(info, "Runtimes");

    /* A containerd shim, such as io.containerd.kata.v2, needs no entry. */
    if (json_object_get(runtimes, wanted) || strchr(wanted, '.')) {
        return 0;
    }
    buf_printf(&reason, "it has no runtime \"%.100s\", only", wanted);
    for (void *each = json_object_iter(runtimes); each;
         each = json_object_iter_next(runtimes, each)) {
        buf_printf(&reason, " %s", json_object_iter_key(each));
    }
    return refuse("--oci-runtime", buf_text(&reason), RUNTIME_FIX, e);
}

static bool is_rootless_docker(const struct engine *engine) {
    struct span path = span_of(engine->endpoint.address);
    struct stat st;

    return !engine->is_podman && span_skip(&path, "unix://") && stat(path.ptr, &st) == 0 &&
           st.st_uid != 0;
}

int demands_check_engine(struct engine *engine, const struct launch *launch, struct err *e) {
    struct engine_request request = {"GET", "/info", .cancel = launch->cancel};
    const struct spec *spec = launch->spec;
    SCOPED(json) json_t *info = NULL;

    if (engine->is_podman && *spec->oci_runtime) {
        return refuse("--oci-runtime", "Podman ignores it in a request", PODMAN_RUNTIME_FIX, e);
    }
    if (!demands_anything(spec) && !is_rootless_docker(engine)) {
        return 0;
    }
    if (engine_call(engine, &request, &info, e) < 0) {
        return err_wrap(e, "ask the engine what it can do");
    }
    if (check_cgroups(launch, info, e) < 0 ||
        (spec->limits.disk_bytes.required && check_storage(info, e) < 0)) {
        return e->code;
    }
    return *spec->oci_runtime ? check_runtime(spec->oci_runtime, info, e) : 0;
}

static int check_warning(const struct launch *launch, const char *warning, struct err *e) {
    for (size_t i = 0; i < COUNT(cgroup_limits); i++) {
        const struct cgroup_limit *kind = &cgroup_limits[i];
        if (limit_of(launch->spec, kind)->required && strcasestr(warning, kind->warning)) {
            return refuse(kind->flag, warning, CGROUP_FIX, e);
        }
    }
    notify(launch->notifier, NOTICE_DETAIL, "the engine warns: %s", warning);
    return 0;
}

static int check_settings(const struct launch *launch, const json_t *settings, struct err *e) {
    static const char dropped[] = "the container was made without it";
    const struct spec *spec = launch->spec;

    for (size_t i = 0; i < COUNT(cgroup_limits); i++) {
        const struct cgroup_limit *kind = &cgroup_limits[i];
        if (json_get_count(settings, kind->setting) == 0 &&
            go_without(launch, kind, dropped, e) < 0) {
            return e->code;
        }
    }
    if (*spec->oci_runtime && !span_is(json_get_span(settings, "Runtime"), spec->oci_runtime)) {
        return refuse("--oci-runtime", dropped, RUNTIME_FIX, e);
    }
    if (*spec->gpus && json_array_size(json_object_get(settings, "DeviceRequests")) == 0) {
        return refuse("--gpus", dropped, GPU_FIX, e);
    }
    return 0;
}

int demands_check_container(struct engine *engine, const struct launch *launch, const char *id,
                            const json_t *answer, struct err *e) {
    SCOPED(mem) char *path = container_path(id, "/json");
    SCOPED(json) json_t *container = NULL;
    const json_t *warnings = json_object_get(answer, "Warnings");

    for (size_t i = 0; i < json_array_size(warnings); i++) {
        const char *warning = json_string_value(json_array_get(warnings, i));
        if (warning && check_warning(launch, warning, e) < 0) {
            return e->code;
        }
    }
    if (!demands_anything(launch->spec) && !engine->is_podman) {
        return 0;
    }
    if (engine_call(engine, &(struct engine_request){"GET", path, .cancel = launch->cancel},
                    &container, e) < 0) {
        return err_wrap(e, "inspect the container");
    }
    return check_settings(launch, json_object_get(container, "HostConfig"), e);
}

static bool is_about_cgroups(const char *words) {
    return strcasestr(words, "cgroup") || strstr(words, "memory.max") ||
           strstr(words, "memory.swap.max") || strstr(words, "pids.max");
}

static bool drop_default(struct limit *limit) {
    bool is_default = limit->value > 0 && !limit->required;

    limit->value = is_default ? 0 : limit->value;
    return is_default;
}

bool demands_relax(struct spec *spec, const struct err *refusal) {
    if (!is_about_cgroups(refusal->msg)) {
        return false;
    }
    bool had_memory = drop_default(&spec->limits.memory_bytes);
    return drop_default(&spec->limits.pids) || had_memory;
}

static const struct mount *find_unseen_mount(const struct spec *spec, const char *words) {
    const struct mount *longest = NULL;

    /* Docker refuses a missing folder. Podman tries to make it. */
    if (!strstr(words, "source path does not exist") &&
        !strstr(words, "making volume mountpoint")) {
        return NULL;
    }
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct mount *mount = &spec->mounts.items[i];
        if (*mount->source && strstr(words, mount->source) &&
            (!longest || strlen(mount->source) > strlen(longest->source))) {
            longest = mount;
        }
    }
    return longest;
}

int demands_explain(const struct spec *spec, struct err *e) {
    const struct err said = *e;
    const char *words = said.msg;

    if (said.code != -EREMOTEIO) {
        return said.code;
    }
    const struct mount *unseen = find_unseen_mount(spec, words);
    if (unseen) {
        return err_set(e, MOUNT_UNSEEN,
                       "the engine's machine has no %s, and an engine mounts only its own files. "
                       "Share it with that machine, or use --mount copy and no --volume",
                       unseen->source);
    }
    if (spec->limits.disk_bytes.required &&
        (strcasestr(words, "storage") || strcasestr(words, "quota"))) {
        return refuse("--disk", words, DISK_FIX, e);
    }
    if (*spec->gpus && strcasestr(words, "gpu")) {
        return refuse("--gpus", words, GPU_FIX, e);
    }
    if (*spec->oci_runtime && strstr(words, spec->oci_runtime)) {
        return refuse("--oci-runtime", words, "Check its entry in Docker's daemon.json", e);
    }
    for (size_t i = 0; is_about_cgroups(words) && i < COUNT(cgroup_limits); i++) {
        const struct cgroup_limit *kind = &cgroup_limits[i];
        if (limit_of(spec, kind)->required && strcasestr(words, kind->controller)) {
            return refuse(kind->flag, words, CGROUP_FIX, e);
        }
    }
    return said.code;
}
