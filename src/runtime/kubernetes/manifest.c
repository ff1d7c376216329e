#include "runtime/kubernetes/manifest.h"

#include <inttypes.h>
#include <unistd.h>

#include "image/platform.h"
#include "runtime/capabilities.h"
#include "runtime/kubernetes/member.h"
#include "runtime/runtime.h"
#include "wire/network.h"

#define STAND_IN_ID 1000 /* for a user who is root, where there may be none */

/* Of memory. With no request, the default limit would be set aside in full. */
#define USUAL_REQUEST "128Mi"

/* See guest/pod.h. The `sleep` is a child, so that the shell attends to signals meanwhile. */
#define WAITING_SCRIPT                                             \
    "trap 'exit 143' TERM; sleep %" PRIu64 " & "                   \
    "trap \"exec " GUEST_PATH " " POD_COMMAND " $!\" USR1; wait; " \
    "echo 'hutch did not attach in time' >&2; exit 1"

static uint64_t whole_seconds(uint64_t ms) {
    return MAX((ms + 999) / 1000, 1);
}

json_t *manifest_labels(const char *id) {
    return json_pack("{s:s, s:s}", MANIFEST_LABEL, id, "app.kubernetes.io/managed-by", "hutch");
}

/* A mesh's proxy would answer every connection, and keep the Job from ending. */
static json_t *metadata(const char *id) {
    json_t *labels = manifest_labels(id);

    json_object_set_new(labels, "sidecar.istio.io/inject", json_string("false"));
    return json_pack("{s:o, s:{s:s}}", "labels", labels, "annotations", "linkerd.io/inject",
                     "disabled");
}

/* NET_ADMIN is above the baseline, and would be the means to get around some clusters' policies. */
static json_t *root_identity(void) {
    json_t *names = json_array();

#define ADD(name) json_array_append_new(names, json_string(#name));
    COMMAND_CAPABILITIES(ADD) ADD(SETPCAP);
    return json_pack("{s:i, s:i, s:{s:[s], s:o}}", "runAsUser", 0, "runAsGroup", 0, "capabilities",
                     "drop", "ALL", "add", names);
}

/* Only the image knows what a name stands for; the guest refuses one that is someone else. */
static json_t *plain_identity(const char *user) {
    uint64_t uid = geteuid() ? geteuid() : STAND_IN_ID, gid = geteuid() ? getegid() : STAND_IN_ID;
    struct span group = span_of(user), name = span_of("");
    uint64_t number = 0;

    span_split(&group, ':', &name);
    if (span_number(name, 10, &number) && number > 0 && number <= INT32_MAX) {
        uid = gid = number;
    }
    if (span_number(group, 10, &number) && number <= INT32_MAX) {
        gid = number;
    }
    return json_pack("{s:b, s:I, s:I, s:{s:[s]}}", "runAsNonRoot", true, "runAsUser",
                     (json_int_t)uid, "runAsGroup", (json_int_t)gid, "capabilities", "drop", "ALL");
}

static void add_limit(json_t *limits, const char *name, struct limit limit, const char *unit) {
    if (limit.required) {
        json_object_set_new(limits, name, json_sprintf("%" PRIu64 "%s", limit.value, unit));
    }
}

static json_t *resources(const struct spec *spec) {
    json_t *limits = json_object();

    add_limit(limits, "memory", spec->limits.memory_bytes, "");
    add_limit(limits, "cpu", spec->limits.millicpus, "m");
    add_limit(limits, "ephemeral-storage", spec->limits.disk_bytes, "");
    if (*spec->gpus) {
        json_object_set_new(limits, "nvidia.com/gpu", json_text_of(spec->gpus));
    }
    return json_pack("{s:o}", "limits", limits);
}

struct volumes {
    json_t *sources, *mounts;
};

/* Takes `source`. A target that has a volume keeps it. */
static void add_volume(struct volumes *volumes, const char *target, json_t *source,
                       bool is_read_only) {
    SCOPED(json) json_t *name = json_sprintf("hutch-%zu", json_array_size(volumes->sources));

    if (member_with(volumes->mounts, "mountPath", target)) {
        json_decref(source);
        return;
    }
    json_array_append_new(volumes->sources,
                          json_pack("{s:O, s:o}", "name", name, "emptyDir", source));
    json_array_append_new(volumes->mounts, json_pack("{s:O, s:o, s:o*}", "name", name, "mountPath",
                                                     json_text_of(target), "readOnly",
                                                     is_read_only ? json_true() : NULL));
}

static json_t *in_memory(uint64_t bytes) {
    return json_pack("{s:s, s:o*}", "medium", "Memory", "sizeLimit",
                     bytes ? json_sprintf("%" PRIu64, bytes) : NULL);
}

/* With no root, the guest can make no folder outside these. */
static struct volumes make_volumes(const struct spec *spec, bool is_restricted) {
    struct volumes volumes = {json_array(), json_array()};
    struct limit memory = spec->limits.memory_bytes;

    add_volume(&volumes, GUEST_FOLDER, json_object(), false);
    add_volume(&volumes, GUEST_SCRATCH, in_memory(256 * MIB), false);
    add_volume(&volumes, "/dev/shm", in_memory(memory.required ? memory.value / 4 * 3 : 0), false);
    if (spec->holds_copy || is_restricted) {
        add_volume(&volumes, GUEST_WORKSPACE, json_object(), false);
    }
    if (is_restricted) {
        add_volume(&volumes, GUEST_HOME, json_object(), false);
    }
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct mount *mount = &spec->mounts.items[i];
        add_volume(&volumes, mount->target, json_object(), mount->kind == MOUNT_MASK);
    }
    return volumes;
}

/* Takes `mounts`. */
static json_t *container(const struct spec *spec, const char *image, json_t *mounts,
                         bool is_restricted) {
    json_t *security = is_restricted ? plain_identity(spec->user) : root_identity();

    json_object_set_new(security, "allowPrivilegeEscalation", json_false());
    /* clang-format off */
    return json_pack("{s:s, s:o, s:[s, s, o], s:s, s:s, s:o, s:o, s:o}",
        "name", MANIFEST_CONTAINER,
        "image", json_text_of(image),
        "command", "sh", "-c",
            json_sprintf(WAITING_SCRIPT, whole_seconds(2 * spec->connection.patience_ms)),
        "workingDir", "/",
        "terminationMessagePolicy", "FallbackToLogsOnError",
        "securityContext", security,
        "resources", resources(spec),
        "volumeMounts", mounts);
    /* clang-format on */
}

static void add_choices(const struct spec *spec, json_t *pod_spec) {
    const struct strv *names = &spec->cluster.pull_secrets;
    SCOPED(json) json_t *secrets = json_array();

    for (size_t i = 0; i < names->count; i++) {
        json_array_append_new(secrets, json_pack("{s:o}", "name", json_text_of(names->items[i])));
    }
    if (names->count > 0) {
        json_object_set(pod_spec, "imagePullSecrets", secrets);
    }
    if (*spec->oci_runtime) {
        json_object_set_new(pod_spec, "runtimeClassName", json_text_of(spec->oci_runtime));
    }
}

static json_t *node_selector(void) {
    return json_pack("{s:s, s:s}", "kubernetes.io/os", "linux", "kubernetes.io/arch",
                     PLATFORM_ARCHITECTURE);
}

json_t *manifest_pod(const struct spec *spec, const char *image, const char *id,
                     bool is_restricted) {
    struct volumes volumes = make_volumes(spec, is_restricted);

    /* clang-format off */
    json_t *pod_spec = json_pack("{s:s, s:b, s:b, s:i, s:s, s:o, s:s, s:{s:[s], s:[{s:s, s:s}, {s:s, s:s}]}, "
                                 "s:{s:{s:s}, s:[{s:s, s:s}]}, s:[o], s:o}",
        "restartPolicy", "Never",
        "automountServiceAccountToken", false,
        "enableServiceLinks", false,
        "terminationGracePeriodSeconds", 1,
        "hostname", GUEST_HOSTNAME,
        "nodeSelector", node_selector(),
        "dnsPolicy", "None", /* the guest's resolver, in a file that only root could write */
        "dnsConfig",
            "nameservers", GUEST_GATE_HOST,
            "options", "name", "timeout", "value", "1", "name", "attempts", "value", "5",
        "securityContext",
            "seccompProfile", "type", "RuntimeDefault",
            "sysctls", "name", "net.ipv4.ip_unprivileged_port_start", "value", "0",
        "containers", container(spec, image, volumes.mounts, is_restricted),
        "volumes", volumes.sources);
    /* clang-format on */
    add_choices(spec, pod_spec);
    return json_pack("{s:s, s:s, s:o, s:o}", "apiVersion", "v1", "kind", "Pod", "metadata",
                     metadata(id), "spec", pod_spec);
}

static json_t *sandbox_resources(const json_t *pod) {
    return member(member_with(member(pod, "spec.containers"), "name", MANIFEST_CONTAINER),
                  "resources");
}

bool manifest_names_memory(const json_t *pod) {
    const json_t *own = sandbox_resources(pod);

    return member(own, "limits.memory") || member(own, "requests.memory") ||
           member(pod, "spec.resources");
}

static bool range_names_memory(const json_t *range) {
    static const char *const paths[] = {"default.memory", "defaultRequest.memory", "min.memory",
                                        "max.memory", "maxLimitRequestRatio.memory"};
    const json_t *limits = member(range, "spec.limits");

    for (size_t i = 0; i < json_array_size(limits) * COUNT(paths); i++) {
        if (member(json_array_get(limits, i / COUNT(paths)), paths[i % COUNT(paths)])) {
            return true;
        }
    }
    return false;
}

void manifest_limit_memory(json_t *pod, const json_t *ranges, uint64_t bytes) {
    for (size_t i = 0; i < json_array_size(ranges); i++) {
        if (range_names_memory(json_array_get(ranges, i))) {
            return;
        }
    }
    SCOPED(json)
    json_t *more = json_pack("{s:{s:o}, s:{s:s}}", "limits", "memory",
                             json_sprintf("%" PRIu64, bytes), "requests", "memory", USUAL_REQUEST);
    json_object_update_recursive(sandbox_resources(pod), more);
}

json_t *manifest_job(const char *name, const char *id, const json_t *pod, uint64_t deadline_ms) {
    /* clang-format off */
    return json_pack("{s:s, s:s, s:{s:s, s:o}, s:{s:i, s:i, s:I, s:{s:O*, s:O*}}}",
        "apiVersion", "batch/v1",
        "kind", "Job",
        "metadata", "name", name, "labels", manifest_labels(id),
        "spec",
            "backoffLimit", 0,
            "ttlSecondsAfterFinished", 0,
            "activeDeadlineSeconds", (json_int_t)whole_seconds(deadline_ms),
            "template",
                "metadata", json_object_get(pod, "metadata"),
                "spec", json_object_get(pod, "spec"));
    /* clang-format on */
}
