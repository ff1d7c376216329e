#include <inttypes.h>
#include <sched.h>
#include <sys/stat.h>

#include "core/file.h"
#include "core/mem.h"
#include "runtime/native/root_private.h"
#include "runtime/runtime.h"

void root_add_own_folder(struct plan *plan, const char *path) {
    plan_add(plan, "", path,
             (struct step){STEP_PLACE, .mode = S_IFDIR | 0755,
                           .advice = "See that there is room in hutch's data folder"});
}

void root_add_bind(struct plan *plan, const char *source, const char *root, const char *path,
                   unsigned attributes) {
    struct stat st;

    if (stat(source, &st) == 0) {
        plan_add_way(plan, root, "", path, STEP_PLACE);
        plan_add(plan, root, path,
                 (struct step){STEP_SHOW, .source = (char *)source, .flags = attributes,
                               .mode = place_mode(S_ISDIR(st.st_mode))});
    }
}

void root_add_default(struct plan *plan, const char *path, struct step step) {
    step.flags = O_CREAT | O_EXCL;
    step.excused = STEP_OPTIONAL;
    plan_add(plan, WRITTEN, path, step);
}

/* Unless it is volatile, each fsync() reaches the disk, and unmounting flushes the whole of it. */
char *root_overlay_options(const struct root *root, const char *lower, const char *upper,
                           const char *work) {
    return xasprintf("lowerdir=%s,upperdir=%s,workdir=%s,userxattr%s", lower, upper, work,
                     root->storage && !root->is_kept ? ",volatile" : "");
}

static void add_mount(struct plan *plan, const char *root, const char *path, struct step step) {
    step.kind = STEP_MOUNT;
    plan_add_place(plan, root, path, true);
    plan_add(plan, root, path, step);
}

/* Mounts a folder of the stage's, which no earlier sandbox has seen. */
static void add_fresh(struct plan *plan, const char *folder, const char *path) {
    plan_add_place(plan, ROOT, path, true);
    plan_add(plan, ROOT, path,
             (struct step){STEP_BIND, .source = (char *)folder, .flags = MOUNT_WRITABLE});
}

/* The cgroup namespace comes second, so that it starts at the sandbox's own groups. */
static void join_cgroups(struct plan *plan, const struct cgroups *cgroups) {
    for (size_t i = 0; i < cgroups->count; i++) {
        /* Moving a thread is far quicker than moving a process, and there is only one. */
        const char *file = *cgroups->items[i].controllers ? "/tasks" : "/cgroup.procs";
        SCOPED(mem) char *path = xasprintf("%s%s", cgroups->items[i].folder, file);
        plan_add(plan, "", path, (struct step){STEP_FILE, .content = span_of("0")});
    }
    plan_add(plan, "", "", (struct step){STEP_UNSHARE, .flags = CLONE_NEWCGROUP});
    if (cgroups->pids_rlimit > 0) {
        plan_add(plan, "", "", (struct step){STEP_PIDS, .flags = cgroups->pids_rlimit});
    }
}

/* Language runtimes size themselves by these, and the guest reads their counters. */
static void show_cgroups(struct plan *plan, const struct cgroups *cgroups) {
    bool is_v1 = cgroups->count > 0 && *cgroups->items[0].controllers;

    plan_add_way(plan, ROOT, "", CGROUP_MOUNT, STEP_PLACE);
    plan_add_place(plan, ROOT, CGROUP_MOUNT, true);
    if (is_v1) {
        add_mount(
            plan, ROOT, CGROUP_MOUNT,
            (struct step){.source = "tmpfs", .flags = SPECIAL, .options = "mode=755,size=4k"});
    }
    for (size_t i = 0; i < cgroups->count; i++) {
        char *names = cgroups->items[i].controllers;
        SCOPED(mem) char *path = xasprintf(CGROUP_MOUNT "%s%s", *names ? "/" : "", names);
        add_mount(plan, ROOT, path,
                  (struct step){.source = *names ? "cgroup" : "cgroup2",
                                .flags = MS_RDONLY | SPECIAL,
                                .options = names});
    }
}

/* These files are memory. Were they to fill it, the kernel could only kill the whole sandbox. So
 * their content gets three quarters at most, and their inodes, at about 1 KiB each, an eighth. */
static void add_stage(struct plan *plan, uint64_t memory_bytes, uint64_t disk_bytes) {
    uint64_t bytes = memory_bytes / 4 * 3;

    if (disk_bytes > 0) {
        bytes = MIN(bytes, disk_bytes + runtime_guest_program().len);
    }
    SCOPED(mem)
    char *options =
        xasprintf("mode=755,size=%" PRIu64 ",nr_inodes=%" PRIu64, bytes, memory_bytes / 8 / KIB);

    plan_add(plan, "", STAGE,
             (struct step){STEP_MOUNT, .source = "tmpfs", .flags = MS_NOSUID | MS_NODEV,
                           .options = options});
    root_add_own_folder(plan, ROOT);
}

/* An image's own files of these names are those of the machine that it was built on. */
static void add_storage(struct plan *plan, const struct root *root) {
    static const char *const files[][2] = {
        {"/etc/hostname", GUEST_HOSTNAME "\n"},
        {"/etc/hosts", "127.0.0.1 localhost\n::1 localhost\n127.0.1.1 " GUEST_HOSTNAME "\n"},
    };

    if (root->storage) {
        plan_add(plan, "", STORAGE, (struct step){STEP_LINK, .source = (char *)root->storage});
    } else {
        root_add_own_folder(plan, STORAGE);
    }
    root_add_own_folder(plan, WRITTEN);
    plan_add_place(plan, WRITTEN, "/etc", true);
    for (size_t i = 0; i < COUNT(files); i++) {
        root_add_default(plan, files[i][0],
                         (struct step){STEP_FILE, .content = span_of(files[i][1]), .mode = 0644});
    }
    root_add_default(plan, "/etc/mtab", (struct step){STEP_LINK, .source = "/proc/self/mounts"});
}

static void add_dev(struct plan *plan) {
    static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                          "/dev/random", "/dev/urandom", "/dev/tty"};
    static char *const links[][2] = {
        {"/ptmx", "pts/ptmx"},          {"/fd", "/proc/self/fd"},
        {"/stdin", "/proc/self/fd/0"},  {"/stdout", "/proc/self/fd/1"},
        {"/stderr", "/proc/self/fd/2"},
    };

    root_add_own_folder(plan, STAGE "/dev");
    add_fresh(plan, STAGE "/dev", "/dev");
    /* Read-only still lets a device be written, but not its owner or mode be changed. */
    for (size_t i = 0; i < COUNT(devices); i++) {
        root_add_bind(plan, devices[i], ROOT "/dev", path_within(devices[i], "/dev"),
                      MOUNT_NO_WRITE | MOUNT_NO_SETID);
    }
    add_mount(plan, ROOT "/dev", "/pts",
              (struct step){.source = "devpts",
                            .flags = MS_NOSUID | MS_NOEXEC,
                            .options = "newinstance,ptmxmode=0666,mode=0620"});
    plan_add(plan, ROOT "/dev", "/shm", (struct step){STEP_FOLDER, .mode = 01777});
    for (size_t i = 0; i < COUNT(links); i++) {
        plan_add(plan, ROOT "/dev", links[i][0], (struct step){STEP_LINK, .source = links[i][1]});
    }
}

/* Hides a file or a folder that the host has in the same place. */
static void add_mask(struct plan *plan, const char *path) {
    struct stat st;

    if (stat(path, &st) == 0) {
        plan_add(plan, ROOT, path,
                 S_ISDIR(st.st_mode)
                     ? (struct step){STEP_MOUNT, .source = "tmpfs", .flags = MS_RDONLY | SPECIAL,
                                     .excused = ENOENT}
                     : (struct step){STEP_BIND, .source = "/dev/null", .flags = MOUNT_NO_WRITE,
                                     .excused = ENOENT});
    }
}

/* When root starts the sandbox, its root owns these files for real. */
static void add_kernel_views(struct plan *plan) {
    static const char *const read_only[] = {"/proc/sys", "/proc/sysrq-trigger", "/proc/irq",
                                            "/proc/bus", "/proc/fs"};
    static const char *const masked[] = {"/proc/acpi",
                                         "/proc/asound",
                                         "/proc/kcore",
                                         "/proc/keys",
                                         "/proc/timer_list",
                                         "/proc/latency_stats",
                                         "/proc/scsi",
                                         "/proc/sched_debug",
                                         "/sys/firmware",
                                         "/sys/devices/virtual/powercap",
                                         "/sys/devices/virtual/dmi"};

    add_mount(plan, ROOT, "/proc", (struct step){.source = "proc", .flags = SPECIAL});
    add_mount(plan, ROOT, "/sys",
              (struct step){.source = "sysfs", .flags = MS_RDONLY | SPECIAL, .excused = EPERM});
    plan_add(plan, ROOT, "/proc/sys/net/ipv4/ip_unprivileged_port_start",
             (struct step){STEP_FILE, .content = span_of("0"), .excused = EROFS});
    for (size_t i = 0; i < COUNT(read_only); i++) {
        SCOPED(mem) char *source = xasprintf(ROOT "%s", read_only[i]);
        if (access(read_only[i], F_OK) == 0) {
            plan_add(plan, ROOT, read_only[i],
                     (struct step){STEP_BIND, .source = source, .flags = MOUNT_READ_ONLY});
        }
    }
    for (size_t i = 0; i < COUNT(masked); i++) {
        add_mask(plan, masked[i]);
    }
}

/* This follows the user's mounts, so that none can cover the program that is about to be trusted.
 */
static void add_guest(struct plan *plan) {
    root_add_own_folder(plan, STAGE GUEST_FOLDER);
    add_fresh(plan, STAGE GUEST_FOLDER, GUEST_FOLDER);
    plan_add(plan, ROOT, GUEST_PATH,
             (struct step){STEP_FILE, .content = runtime_guest_program(), .flags = O_CREAT,
                           .mode = 0555});
    add_mount(plan, ROOT, GUEST_SCRATCH,
              (struct step){.source = "tmpfs", .flags = SPECIAL, .options = GUEST_SCRATCH_OPTIONS});
}

/* A project in a system folder shows there too, unguarded, and changes to it would be lost. */
static void cover_project(struct plan *plan, const char *project) {
    plan_add_way(plan, ROOT, "", project, STEP_PLACE);
    plan_add_place(plan, ROOT, project, true);
    plan_add(plan, ROOT, project,
             (struct step){STEP_BIND, .source = ROOT GUEST_WORKSPACE, .flags = MOUNT_WRITABLE});
}

void root_plan(const struct root *root, const struct spec *spec, const struct cgroups *cgroups,
               struct plan *plan) {
    join_cgroups(plan, cgroups);
    add_stage(plan, cgroups->memory_bytes, spec->limits.disk_bytes.value);
    add_storage(plan, root);
    (root->image ? root_add_image : root_add_host)(plan, root);
    add_dev(plan);
    add_kernel_views(plan);
    show_cgroups(plan, cgroups);
    plan_add_place(plan, ROOT, GUEST_WORKSPACE, true);
    root_add_mounts(plan, &spec->mounts, false);
    if (!root->image && root_host_shows(spec->project)) {
        cover_project(plan, spec->project);
    }
    add_guest(plan);
    root_add_mounts(plan, &spec->mounts, true);
    plan_add(plan, "", ROOT, (struct step){STEP_PIVOT});
}
