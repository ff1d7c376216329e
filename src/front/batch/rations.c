#include "front/batch/rations.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/process.h"
#include "core/file.h"

/* A task has a descriptor and a mapping for each pack of the project's snapshots, so its need
 * varies. */
#define FILES_FOR_THE_BATCH 32
#define FILES_FOR_A_TASK 48
#define FILES_FOR_A_TASK_WANTED 256
#define MAPPINGS_FOR_THE_BATCH 512
#define MAPPINGS_FOR_A_TASK 24

/* Something that a process may have only so many of. */
struct ration {
    const char *name, *setting;
    uint64_t limit, for_the_batch, for_a_task;
};

static int check_ration(struct ration ration, size_t jobs, struct err *e) {
    uint64_t fitting = (ration.limit - MIN(ration.limit, ration.for_the_batch)) / ration.for_a_task;

    return jobs <= fitting ? 0
                           : err_set(e, -EMFILE,
                                     "-j %zu needs %" PRIu64 " %s, and the limit is %" PRIu64
                                     ". Raise it (%s), or pass -j %" PRIu64,
                                     jobs, ration.for_the_batch + jobs * ration.for_a_task,
                                     ration.name, ration.limit, ration.setting, MAX(fitting, 1));
}

static uint64_t find_mappings_limit(void) {
    SCOPED(buf) struct buf text = BUF_INIT(32);
    uint64_t limit;

    file_read(AT_FDCWD, "/proc/sys/vm/max_map_count", &text, &(struct err){0});
    return span_number(span_trim(buf_span(&text)), 10, &limit) ? limit : UINT64_MAX;
}

int rations_secure(size_t jobs, struct err *e) {
    struct ration files = {
        "open files", "ulimit -Hn",
        process_raise_file_limit(FILES_FOR_THE_BATCH + jobs * FILES_FOR_A_TASK_WANTED),
        FILES_FOR_THE_BATCH, FILES_FOR_A_TASK};
    struct ration mappings = {"memory mappings", "sysctl vm.max_map_count", find_mappings_limit(),
                              MAPPINGS_FOR_THE_BATCH, MAPPINGS_FOR_A_TASK};

    return check_ration(files, jobs, e) < 0 ? e->code : check_ration(mappings, jobs, e);
}
