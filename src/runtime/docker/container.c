#include "runtime/docker/container.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "core/mem.h"
#include "runtime/capabilities.h"
#include "runtime/docker/tar.h"

#define ALL_DEVICES (-1)

char *container_path(const char *id, const char *rest) {
    return xasprintf("/containers/" CONTAINER_PREFIX "%s%s", id, rest);
}

static json_t *capabilities(void) {
    json_t *names = json_array();

#define ADD(name) json_array_append_new(names, json_string(#name));
    SANDBOX_CAPABILITIES(ADD)
    return names;
}

static json_t *render_mount(const struct mount *mount) {
    json_t *target = json_text_of(mount->target);
    bool read_only = mount->kind == MOUNT_PROTECTED;

    if (mount->kind == MOUNT_MASK) {
        return json_pack("{s:s, s:o, s:b}", "Type", "tmpfs", "Target", target, "ReadOnly", true);
    }
    if (mount->kind == MOUNT_PRIVATE) {
        /* A volume with no name is removed with its container. */
        return json_pack("{s:s, s:o, s:{s:b}}", "Type", "volume", "Target", target, "VolumeOptions",
                         "NoCopy", true);
    }
    /* An engine makes only the top of a bind read-only, so mounts below it must stay out. */
    return json_pack("{s:s, s:o, s:o, s:b, s:{s:b}}", "Type", "bind", "Source",
                     json_text_of(mount->source), "Target", target, "ReadOnly", read_only,
                     "BindOptions", "NonRecursive", read_only);
}

/* A copy gets a volume, so that nothing of the image's shows in it. But a quota misses volumes. */
static json_t *render_mounts(const struct spec *spec) {
    const struct mounts *mounts = &spec->mounts;
    json_t *all = json_array();

    if (spec->holds_copy && spec->limits.disk_bytes.value == 0) {
        json_array_append_new(all,
                              render_mount(&(struct mount){MOUNT_PRIVATE, "", GUEST_WORKSPACE}));
    }
    for (size_t i = 0; i < mounts->count; i++) {
        json_array_append_new(all, render_mount(&mounts->items[i]));
    }
    return all;
}

static void add_limits(json_t *config, const struct limits *limits) {
    /* clang-format off */
    json_object_update_new(config, json_pack("{s:I, s:I, s:I, s:I}",
        "Memory", (json_int_t)limits->memory_bytes.value,
        "MemorySwap", (json_int_t)limits->memory_bytes.value, /* the two together: so no swap */
        "NanoCpus", (json_int_t)limits->millicpus.value * 1000000,
        "PidsLimit", (json_int_t)limits->pids.value));
    /* clang-format on */
    if (limits->disk_bytes.value > 0) {
        json_object_set_new(
            config, "StorageOpt",
            json_pack("{s:o}", "size", json_sprintf("%" PRIu64, limits->disk_bytes.value)));
    }
}

/* What `docker run --gpus` sends: the engine picks a driver that has the capability. */
static json_t *gpu_requests(const char *gpus) {
    uint64_t count;

    return json_pack("[{s:I, s:[[s]]}]", "Count",
                     span_number(span_of(gpus), 10, &count) ? (json_int_t)count : ALL_DEVICES,
                     "Capabilities", "gpu");
}

static json_t *host_config(const struct spec *spec) {
    /* clang-format off */
    json_t *config = json_pack("{s:b, s:b, s:s, s:s, s:{s:s}, s:[s], s:o, s:[s], s:I, s:{s:s}, s:o}",
        "AutoRemove", !*spec->kept,
        "Init", false,
        "NetworkMode", "none",
        "IpcMode", "private",
        "LogConfig", "Type", "none", /* or the whole stream is written to the host's disk */
        "CapDrop", "ALL",
        "CapAdd", capabilities(),
        "SecurityOpt", "no-new-privileges",
        /* The usual 64 MB breaks PyTorch. With all the memory, a full one could not be emptied. */
        "ShmSize", (json_int_t)spec->limits.memory_bytes.value / 4 * 3,
        "Tmpfs", GUEST_SCRATCH, GUEST_SCRATCH_OPTIONS,
        "Mounts", render_mounts(spec));
    /* clang-format on */
    /* Docker does this by itself from 20.10 on. Podman does not. */
    json_object_set_new(config, "Sysctls",
                        json_pack("{s:s}", "net.ipv4.ip_unprivileged_port_start", "0"));
    add_limits(config, &spec->limits);
    if (*spec->oci_runtime) {
        json_object_set_new(config, "Runtime", json_text_of(spec->oci_runtime));
    }
    if (*spec->gpus) {
        json_object_set_new(config, "DeviceRequests", gpu_requests(spec->gpus));
    }
    return config;
}

/* Limits are left out: the default ones follow the machine, and are no reason for a new container.
 */
json_t *container_layout(const struct spec *spec) {
    struct spec unlimited = *spec;

    unlimited.limits = (struct limits){0};
    return host_config(&unlimited);
}

json_t *container_config(const struct spec *spec, const char *image, const struct claim *claim) {
    /* clang-format off */
    return json_pack("{s:o, s:[s], s:[], s:s, s:s, s:s, s:{s:[s]}, s:s, s:b, s:b, s:b, s:b, s:b, s:b, "
                     "s:{s:s, s:o}, s:o}",
        "Image", json_text_of(image),
        "Entrypoint", GUEST_PATH,
        "Cmd",
        "User", "0:0",
        "WorkingDir", "/",
        "Hostname", GUEST_HOSTNAME,
        "Healthcheck", "Test", "NONE",
        "StopSignal", "SIGTERM",
        "Tty", false,
        "AttachStdin", true, "AttachStdout", true, "AttachStderr", true,
        "OpenStdin", true,
        "StdinOnce", true, /* when our connection ends, so does the guest's input */
        "Labels", "hutch.sandbox", claim->id, "hutch.home", json_text_of(claim->folder),
        "HostConfig", host_config(spec));
    /* clang-format on */
}

void container_offer_bypass(json_t *config, const struct claim *claim) {
    json_t *mounts = json_object_get(json_object_get(config, "HostConfig"), "Mounts");
    struct mount mount = {MOUNT_PROTECTED, claim->bypass_path, GUEST_BYPASS};

    json_array_append_new(mounts, render_mount(&mount));
    json_array_append_new(json_object_get(config, "Cmd"), json_string(BYPASS_COMMAND));
}

void container_guest_archive(struct buf *out) {
    struct span program = runtime_guest_program();

    tar_add_header(out, &(struct tar_member){"." GUEST_FOLDER "/", S_IFDIR | 0755});
    /* runc gives a tmpfs the mode of the folder that it covers. */
    tar_add_header(out, &(struct tar_member){"." GUEST_SCRATCH "/", S_IFDIR | 01777});
    tar_add_header(out, &(struct tar_member){"." GUEST_PATH, S_IFREG | 0755, program.len});
    buf_add(out, program);
    tar_add_padding(out, program.len);
    tar_add_end(out);
}
