#include "snapshot/present.h"

#include <sys/stat.h>

#include "core/mem.h"
#include "snapshot/merge/merge.h"
#include "snapshot/pulse.h"

/* Each snapshot of a run tracks the one before it, so the ends of a run stand for all of it. */
#define TRACKED_ENDS 4

/* From the last beat until the commands of a killed client have ended. */
#define DYING_MS (PULSE_MS + 300)

int present_take(struct latches *latches, const struct ledger *ledger, const struct indices *of,
                 const struct cancel *cancel, struct oid *out, struct err *e) {
    const struct deed *turn = &ledger_latest(ledger, DEED_TURN)->deed;
    SCOPED(camera) struct camera *camera = camera_new(latches->vault, &turn->exclusions);
    struct oid tracked[4 * TRACKED_ENDS];
    size_t count = 0;

    for (size_t i = 0; i < of->count; i++) {
        if (i < TRACKED_ENDS || of->count - i <= TRACKED_ENDS) {
            const struct difference *difference = &ledger->entries[of->items[i]].deed.difference;
            tracked[count++] = difference->before;
            tracked[count++] = difference->after;
        }
    }
    return latches_take(latches, camera, tracked, count, cancel, out, e);
}

/* Looks for a snapshot of the project that is later than `since_ms`, and earlier than `next`. */
static void find_next(const struct ledger *ledger, int64_t since_ms, struct deed *next) {
    for (size_t i = 0; i < ledger->count; i++) {
        const struct deed *deed = &ledger->entries[i].deed;
        if ((deed->kind == DEED_BEGIN || deed_is_move(deed)) && deed->time_ms > since_ms &&
            (!next->time_ms || deed->time_ms < next->time_ms)) {
            next->time_ms = deed->time_ms;
            next->difference.after = deed->difference.before;
        }
    }
}

static int64_t ms_of(struct timespec time) {
    return (int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

/* A deletion has no time, but to undo one of the user's loses nothing. */
static int spare_later_edits(struct vault *vault, const struct ledger *ledger,
                             struct difference *step, struct err *e) {
    SCOPED(changes) struct changes changes = {0};
    SCOPED(merge_report) struct merge_report report = {0};
    SCOPED(strv) struct strv later = {0};
    struct stat pulse, st;

    if (fstat(ledger->fd, &pulse) < 0) {
        return err_sys(e, "%s/ledger", ledger->folder);
    }
    if (tree_compare(vault, &step->before, &step->after, &changes, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < changes.count; i++) {
        const struct change *change = &changes.items[i];
        SCOPED(mem) char *path = xasprintf("%s/%s", vault_project(vault), change->path);
        if ((change->after.kind == NODE_FILE || change->after.kind == NODE_LINK) &&
            lstat(path, &st) == 0 && ms_of(st.st_ctim) > ms_of(pulse.st_mtim) + DYING_MS) {
            strv_add(&later, change->path);
        }
    }
    if (later.count == 0) {
        return 0;
    }
    struct merge without = {step->after, step->before, step->after, &later};
    return merge_trees(vault, &without, &step->after, &report, e) < 0 ? e->code
                                                                      : vault_flush(vault, e);
}

int present_settle(struct vault *vault, struct ledger *ledger, const struct cancel *cancel,
                   struct err *e) {
    SCOPED(strv) struct strv ids = {0};
    SCOPED(latches) struct latches latches = {vault};
    size_t last = ledger->count - 1;

    if (ledger->count == 0 || ledger->entries[last].deed.kind != DEED_BEGIN) {
        return 0;
    }
    const struct deed *begin = &ledger->entries[last].deed;
    struct deed step = {DEED_STEP, DEED_UNSURE, .difference = begin->difference};
    if (ledger_list(vault, &ids, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < ids.count; i++) {
        SCOPED(ledger) struct ledger *other = NULL;
        struct err ignored;
        if (ledger_open(vault, ids.items[i], VAULT_EXISTING, &other, &ignored) == 0) {
            find_next(other, begin->time_ms, &step);
        }
    }
    if (!step.time_ms && present_take(&latches, ledger, &(struct indices){&last, 1}, cancel,
                                      &step.difference.after, e) < 0) {
        return e->code;
    }
    step.time_ms = begin->time_ms; /* this makes it no later a conversation */
    return spare_later_edits(vault, ledger, &step.difference, e) < 0 ? e->code
                                                                     : ledger_add(ledger, &step, e);
}
