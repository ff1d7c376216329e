#include "sandbox/jobs.h"

#include "core/mem.h"
#include "core/utf8.h"

#define TITLE_BYTES 40

static void entry_drop(struct job_entry *entry) {
    job_free(entry->job);
    free(entry->title);
}

void jobs_drop(struct jobs *jobs) {
    while (jobs->count > 0) {
        entry_drop(&jobs->entries[--jobs->count]);
    }
}

static char *make_title(const char *command) {
    struct span all = span_trim(span_of(command));
    struct span start = utf8_head(all, MIN(strcspn(all.ptr, "\r\n"), TITLE_BYTES));

    return xasprintf("%.*s%s", SPAN_ARG(start), start.len < all.len ? "..." : "");
}

static int make_room(struct jobs *jobs, struct err *e) {
    size_t running = 0, oldest_ended = 0;

    for (size_t i = jobs->count; i-- > 0;) {
        if (job_look(jobs->entries[i].job).ended) {
            oldest_ended = i;
        } else {
            running++;
        }
    }
    if (running >= JOBS_RUNNING_MAX) {
        return err_set(e, -EBUSY, "%d jobs are running, which is the most. Stop one first",
                       JOBS_RUNNING_MAX);
    }
    if (jobs->count == JOBS_MAX) {
        struct job_entry *entry = &jobs->entries[oldest_ended];
        entry_drop(entry);
        memmove(entry, entry + 1, (--jobs->count - oldest_ended) * sizeof *entry);
    }
    return 0;
}

int jobs_start(struct jobs *jobs, const struct sandbox *sandbox, struct exec_request request,
               struct job_entry **out, struct err *e) {
    struct job *job = NULL;

    if (make_room(jobs, e) < 0 || job_start(sandbox, request, &job, e) < 0) {
        return e->code;
    }
    *out = &jobs->entries[jobs->count++];
    **out = (struct job_entry){++jobs->last_id, make_title(request.command), job};
    return 0;
}

struct job_entry *jobs_find(struct jobs *jobs, uint64_t id) {
    for (size_t i = 0; i < jobs->count; i++) {
        if (jobs->entries[i].id == id) {
            return &jobs->entries[i];
        }
    }
    return NULL;
}
