#include "guest/quota.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#include "core/clock.h"
#include "core/fd.h"

#define FULL_DISK_BYTES (256 * KIB)
#define PIDS_OF_A_CALL 4 /* a worker, a shell and a short pipeline */

struct gauge {
    const char *controller, *v2_file, *v1_file;
    const char *label; /* that the number follows; "" if the file holds nothing else */
    int fd;            /* kept, since every call reads some; 0, which is stdin, until it is open */
};

static struct gauge memory_kills = {"memory", "memory.events", "memory.oom_control", "oom_kill "};
static struct gauge memory_max = {"memory", "memory.max", "memory.limit_in_bytes", ""};
static struct gauge refused_forks = {"pids", "pids.events", "pids.events", "max "};
static struct gauge pids_max = {"pids", "pids.max", "pids.max", ""};

void quota_forget_descriptors(void) {
    memory_kills.fd = memory_max.fd = refused_forks.fd = pids_max.fd = 0;
}

static int open_gauge(const struct gauge *gauge) {
    char path[64];

    snprintf(path, sizeof path, "/sys/fs/cgroup/%s", gauge->v2_file);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        snprintf(path, sizeof path, "/sys/fs/cgroup/%s/%s", gauge->controller, gauge->v1_file);
        fd = open(path, O_RDONLY | O_CLOEXEC);
    }
    return fd;
}

static int64_t read_gauge(struct gauge *gauge) {
    char text[256];
    uint64_t number;

    gauge->fd = gauge->fd > 0 ? gauge->fd : open_gauge(gauge);
    ssize_t len = gauge->fd < 0 ? 0 : pread(gauge->fd, text, sizeof text, 0);
    for (struct span rest = {text, (size_t)MAX(len, 0)}, line; span_split(&rest, '\n', &line);) {
        if (span_skip(&line, gauge->label) && span_number(line, 10, &number)) {
            return (int64_t)MIN(number, INT64_MAX);
        }
    }
    return -1;
}

/* Where there is no cgroup, the limit is RLIMIT_NPROC. */
static uint64_t pids_limit(void) {
    int64_t in_cgroup = read_gauge(&pids_max);
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};

    getrlimit(RLIMIT_NPROC, &limit);
    return in_cgroup > 0 ? (uint64_t)in_cgroup : limit.rlim_cur;
}

static struct statvfs read_disk(void) {
    struct statvfs disk;
    return statvfs("/", &disk) == 0 ? disk : (struct statvfs){0};
}

/* A total of 0 means that the file system has no such limit. */
static bool lacks_bytes(const struct statvfs *disk) {
    return disk->f_blocks > 0 && disk->f_bavail * disk->f_frsize < FULL_DISK_BYTES;
}

static bool is_full(const struct statvfs *disk) {
    return lacks_bytes(disk) || (disk->f_files > 0 && disk->f_ffree == 0);
}

int64_t quota_memory_kills(void) {
    return read_gauge(&memory_kills);
}

static bool has_run_out_of_memory(int64_t kills_before) {
    return kills_before >= 0 && quota_memory_kills() > kills_before;
}

struct quota quota_begin(void) {
    struct statvfs disk = read_disk();

    return (struct quota){quota_memory_kills(), read_gauge(&refused_forks),
                          .disk_was_full = is_full(&disk),
                          .next_look_ms = clock_now_ms() + QUOTA_TICK_MS};
}

static bool is_nearly_out_of_pids(void) {
    uint64_t limit = pids_limit();
    return descendants_count().all >= limit - MAX(limit / 16, PIDS_OF_A_CALL);
}

/* With no counter, all that can be seen is a sandbox that is nearly full just now. */
static bool has_run_out_of_pids(struct quota *quota) {
    int64_t before = quota->refused_forks;

    quota->refused_forks = before < 0 ? before : read_gauge(&refused_forks);
    bool ran_out = before < 0 ? is_nearly_out_of_pids() : quota->refused_forks > before;
    quota->out_of_pids |= ran_out;
    return ran_out;
}

static bool is_hog(struct quota *quota) {
    return has_run_out_of_pids(quota) && descendants_count().ours > pids_limit() / 2;
}

void quota_watch(struct quota *quota, struct descendants *descendants) {
    if (clock_now_ms() >= quota->next_look_ms) {
        if (is_hog(quota)) {
            descendants_kill(descendants);
        }
        quota->next_look_ms = clock_now_ms() + QUOTA_TICK_MS;
    }
}

void quota_settle(struct quota *quota, struct descendants *descendants) {
    bool failed = descendants->status != 0, killed = descendants->status == 128 + SIGKILL;

    if (descendants->all_gone) {
        return;
    }
    if (is_hog(quota) || (failed && quota->out_of_pids && is_nearly_out_of_pids()) ||
        (killed && has_run_out_of_memory(quota->memory_kills))) {
        descendants_kill(descendants);
    }
}

bool quota_explain_memory(int64_t kills_before, struct buf *out) {
    if (!has_run_out_of_memory(kills_before)) {
        return false;
    }
    buf_printf(out, "out of memory: a process was killed at the sandbox's limit of %" PRIu64 " MiB",
               (uint64_t)read_gauge(&memory_max) / MIB);
    return true;
}

static void explain_disk(const struct statvfs *disk, struct buf *out) {
    buf_add_text(out, "out of disk space: the sandbox has ");
    if (lacks_bytes(disk)) {
        buf_printf(out, "%" PRIu64 " MiB", (uint64_t)disk->f_blocks * disk->f_frsize / MIB);
    } else {
        buf_printf(out, "room for %" PRIu64 " files", (uint64_t)disk->f_files);
    }
    buf_add_text(out, " outside the project");
}

void quota_explain(struct quota *quota, bool command_failed, struct buf *out) {
    struct statvfs disk = read_disk();

    if (command_failed || quota->refused_forks >= 0) {
        has_run_out_of_pids(quota);
    }
    if (quota_explain_memory(quota->memory_kills, out)) {
        return;
    }
    if (quota->out_of_pids) {
        buf_printf(out,
                   "out of processes: the sandbox's limit is %" PRIu64 " pids, threads included",
                   pids_limit());
    } else if (is_full(&disk) && (command_failed || !quota->disk_was_full)) {
        explain_disk(&disk, out);
    }
}

uint64_t quota_room_bytes(void) {
    struct statvfs disk = read_disk();
    uint64_t disk_bytes = disk.f_blocks > 0 ? disk.f_blocks * disk.f_frsize : UINT64_MAX;

    return MIN((uint64_t)read_gauge(&memory_max), disk_bytes);
}
