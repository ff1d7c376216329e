#include "runtime/native/cgroup.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"

#define CPU_PERIOD_US 100000 /* the default */
#define REMOVE_PATIENCE_MS 2000

struct controller {
    const char *name, *flag;
    size_t offset; /* in struct limits */
    int (*set)(const struct cgroup *group, uint64_t value, struct err *e);
};

static bool is_v2(const struct cgroup *group) {
    return !*group->controllers;
}

static int put(const struct cgroup *group, const char *file, uint64_t value, struct err *e) {
    SCOPED(mem) char *path = xasprintf("%s/%s", group->folder, file);
    SCOPED(mem) char *text = xasprintf("%" PRIu64, value);

    return file_write(AT_FDCWD, path, 0, span_of(text), e);
}

static const char *memory_file(const struct cgroup *group) {
    return is_v2(group) ? "memory.max" : "memory.limit_in_bytes";
}

/* Swap would turn the limit into a slow crawl. Not every kernel can limit it. */
static int set_memory(const struct cgroup *group, uint64_t bytes, struct err *e) {
    struct err ignored;

    int r = put(group, memory_file(group), bytes, e);
    if (is_v2(group)) {
        put(group, "memory.swap.max", 0, &ignored);
    } else if (put(group, "memory.memsw.limit_in_bytes", bytes, &ignored) < 0) {
        put(group, "memory.swappiness", 0, &ignored);
    }
    return r;
}

static int set_cpus(const struct cgroup *group, uint64_t millicpus, struct err *e) {
    uint64_t quota_us = millicpus * (CPU_PERIOD_US / 1000);

    return put(group, is_v2(group) ? "cpu.max" : "cpu.cfs_quota_us", quota_us, e);
}

static int set_pids(const struct cgroup *group, uint64_t count, struct err *e) {
    const uint64_t kernel_max = 1 << 22;
    return put(group, "pids.max", MIN(count, kernel_max), e);
}

/* On version 2 the first decides where the group goes, and systemd enables cpu in the fewest. */
static const struct controller controllers[] = {
    {"cpu", "--cpus", offsetof(struct limits, millicpus), set_cpus},
    {"memory", "--memory", offsetof(struct limits, memory_bytes), set_memory},
    {"pids", "--pids", offsetof(struct limits, pids), set_pids},
};

static bool lists(struct span list, char separator, const char *name) {
    for (struct span item; span_split(&list, separator, &item);) {
        if (span_is(span_trim(item), name)) {
            return true;
        }
    }
    return false;
}

/* `absent` is the answer if there is no such file. */
static bool file_lists(const char *folder, const char *file, const char *name, bool absent) {
    SCOPED(mem) char *path = xasprintf("%s/%s", folder, file);
    SCOPED(buf) struct buf text = BUF_INIT(KIB);
    struct err ignored;

    return file_read(AT_FDCWD, path, &text, &ignored) < 0 ? absent
                                                          : lists(buf_span(&text), ' ', name);
}

static int climb_to_controller(char *folder, const char *name, struct err *e) {
    while (!file_lists(folder, "cgroup.subtree_control", name, false)) {
        if (strlen(folder) <= strlen(CGROUP_MOUNT)) {
            return err_set(e, -ENOTSUP, "no cgroup here has the %s controller", name);
        }
        if (!file_lists(folder, "memory.max", "max", true) ||
            !file_lists(folder, "memory.high", "max", true) ||
            !file_lists(folder, "cpu.max", "max", true)) {
            return err_set(e, -EBUSY, "%s has limits of its own, and is not delegated", folder);
        }
        *strrchr(folder, '/') = '\0';
    }
    /* A move between two groups takes the right to write this file in the one above both. */
    SCOPED(mem) char *door = xasprintf("%s/cgroup.procs", folder);
    return access(door, W_OK) < 0 ? err_sys(e, "use %s", folder) : 0;
}

/* /proc/self/cgroup has a line "ID:CONTROLLERS:PATH" for each hierarchy. That of version 2 names no
 * controllers, and has those that no other does. */
static struct cgroup find_own(struct span own, const char *name) {
    struct span line, id, list, unified = span_of("");

    while (span_split(&own, '\n', &line) && span_split(&line, ':', &id) &&
           span_split(&line, ':', &list)) {
        line.len -= span_ends(line, "/");
        if (lists(list, ',', name)) {
            return (struct cgroup){
                xasprintf(CGROUP_MOUNT "/%.*s%.*s", SPAN_ARG(list), SPAN_ARG(line)),
                xmemdup(list.ptr, list.len)};
        }
        unified = list.len == 0 ? line : unified;
    }
    return (struct cgroup){xasprintf(CGROUP_MOUNT "%.*s", SPAN_ARG(unified)), xstrdup("")};
}

static void cgroup_drop(struct cgroup *group) {
    free(group->folder);
    free(group->controllers);
}

/* The least limit of hutch's own group and those above it. */
static uint64_t own_memory_bytes(struct span own) {
    SCOPED(cgroup) struct cgroup group = find_own(own, "memory");
    uint64_t least = UINT64_MAX, bytes;
    struct err ignored;

    for (; path_within(group.folder, CGROUP_MOUNT); *strrchr(group.folder, '/') = '\0') {
        SCOPED(mem) char *path = xasprintf("%s/%s", group.folder, memory_file(&group));
        SCOPED(buf) struct buf text = BUF_INIT(KIB);
        if (file_read(AT_FDCWD, path, &text, &ignored) == 0 &&
            span_number(span_trim(buf_span(&text)), 10, &bytes)) {
            least = MIN(least, bytes);
        }
    }
    return least;
}

void cgroups_add_note(const struct cgroups *cgroups, struct buf *note) {
    for (size_t i = 0; i < cgroups->count; i++) {
        buf_printf(note, "%s\n", cgroups->items[i].folder);
    }
}

static int note_and_make(struct cgroups *cgroups, const struct cgroup *group,
                         const struct claim *claim, struct err *e) {
    SCOPED(buf) struct buf note = BUF_INIT(4 * PATH_MAX);

    cgroups_add_note(cgroups, &note);
    buf_printf(&note, "%s\n", group->folder);
    if (claim_note(claim, runtime_native.name, buf_text(&note), e) < 0) {
        return e->code;
    }
    return mkdir(group->folder, 0755) < 0 ? err_sys(e, "make %s", group->folder) : 0;
}

/* A process is in one group of each hierarchy, so controllers that share one share the group. */
static int enforce(struct cgroups *cgroups, const struct controller *controller, uint64_t value,
                   struct span own, const struct claim *claim, struct err *e) {
    SCOPED(cgroup) struct cgroup parent = find_own(own, controller->name);

    if (is_v2(&parent) && climb_to_controller(parent.folder, controller->name, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < cgroups->count; i++) {
        if (strcmp(cgroups->items[i].controllers, parent.controllers) == 0) {
            return controller->set(&cgroups->items[i], value, e);
        }
    }
    SCOPED(mem) char *folder = xasprintf("%s/hutch-%s", parent.folder, claim->id);
    if (note_and_make(cgroups, &(struct cgroup){folder, NULL}, claim, e) < 0) {
        return e->code;
    }
    struct cgroup *group = &cgroups->items[cgroups->count++];
    *group = (struct cgroup){mem_take(&folder), mem_take(&parent.controllers)};
    return controller->set(group, value, e);
}

/* From Linux 5.14 it counts within the user namespace. It never holds for root. */
static bool rlimit_can_count_pids(void) {
    struct utsname kernel;
    return geteuid() != 0 && uname(&kernel) == 0 && strverscmp(kernel.release, "5.14") >= 0;
}

int cgroups_create(struct cgroups *cgroups, const struct launch *launch, struct err *e) {
    SCOPED(buf) struct buf own = BUF_INIT(64 * KIB);
    struct limits limits = launch->spec->limits;
    struct limit *memory = &limits.memory_bytes;

    file_read(AT_FDCWD, "/proc/self/cgroup", &own, e);
    /* The default is half of what there is, and in a limited group that is not the machine's. */
    uint64_t available = own_memory_bytes(buf_span(&own)) / (memory->required ? 1 : 2);
    cgroups->memory_bytes = memory->value = MIN(memory->value, available);

    for (const struct controller *c = controllers; c < controllers + COUNT(controllers); c++) {
        const struct limit *limit = (const void *)((const char *)&limits + c->offset);
        if (limit->value == 0 ||
            enforce(cgroups, c, limit->value, buf_span(&own), launch->claim, e) == 0) {
            continue;
        }
        if (c->set == set_pids && rlimit_can_count_pids()) {
            cgroups->pids_rlimit = limit->value;
        } else if (limit->required) {
            return err_set(
                e, e->code,
                "cannot enforce %s: %s. Give hutch a delegated cgroup, as with "
                "`systemd-run --user --scope -p Delegate=yes hutch ...`, or use --sandbox docker",
                c->flag, e->msg);
        } else {
            notify(launch->notifier, NOTICE_DETAIL, "no default for %s: %s", c->flag, e->msg);
        }
    }
    return 0;
}

/* A group is busy until its last process has quite finished dying. */
static bool remove_folder(const char *folder) {
    int64_t deadline_ms = clock_now_ms() + REMOVE_PATIENCE_MS;

    while (rmdir(folder) < 0) {
        if (errno != EBUSY || clock_now_ms() >= deadline_ms) {
            return access(folder, F_OK) < 0;
        }
        poll(NULL, 0, 1);
    }
    return true;
}

bool cgroups_remove(struct cgroups *cgroups) {
    bool all_gone = true;

    while (cgroups->count > 0) {
        struct cgroup *group = &cgroups->items[--cgroups->count];
        all_gone &= remove_folder(group->folder);
        cgroup_drop(group);
    }
    return all_gone;
}

bool cgroups_sweep(const char *note) {
    bool all_gone = true;

    for (struct span rest = span_of(note), line; span_split(&rest, '\n', &line);) {
        SCOPED(mem) char *folder = xmemdup(line.ptr, line.len);
        all_gone &= !path_within(folder, CGROUP_MOUNT) || remove_folder(folder);
    }
    return all_gone;
}
