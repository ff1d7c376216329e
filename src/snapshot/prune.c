#include "snapshot/prune.h"

#include <sys/stat.h>

#include "base/paths.h"
#include "base/text.h"
#include "core/fd.h"
#include "core/mem.h"
#include "snapshot/bookmark.h"
#include "snapshot/ledger.h"
#include "snapshot/merge/landing.h"

#define DAY_MS ((int64_t)24 * 60 * 60 * 1000)

/* One vault. */
struct sweep {
    struct vault *vault;
    struct prune_order order;
    struct prune_report report;
    struct ledger **ledgers; /* the latest first; NULL once it has been chosen to go */
    size_t count;
    struct strv going;
    bool is_landing;
    struct oid *kept;
    size_t kept_count;
};

static void forget_ledgers(struct sweep *sweep) {
    while (sweep->count > 0) {
        ledger_drop(&sweep->ledgers[--sweep->count]);
    }
    free(mem_take(&sweep->ledgers));
    strv_drop(&sweep->going);
}

static void sweep_drop(struct sweep *sweep) {
    forget_ledgers(sweep);
    free(sweep->kept);
    vault_drop(&sweep->vault);
}

static int latest_first(const void *a, const void *b) {
    int64_t one = ledger_time_ms(*(struct ledger *const *)a);
    int64_t other = ledger_time_ms(*(struct ledger *const *)b);

    return (one < other) - (one > other);
}

/* One that cannot be read stops it all, since nobody knows which snapshots it needs. */
static int read_ledgers(struct sweep *sweep, struct err *e) {
    SCOPED(strv) struct strv ids = {0};

    forget_ledgers(sweep);
    if (ledger_list(sweep->vault, &ids, e) < 0) {
        return e->code;
    }
    sweep->ledgers = xcalloc(ids.count + 1, sizeof(struct ledger *));
    for (; sweep->count < ids.count; sweep->count++) {
        struct ledger **ledger = &sweep->ledgers[sweep->count];
        if (ledger_open(sweep->vault, ids.items[sweep->count], VAULT_EXISTING, ledger, e) < 0) {
            return e->code;
        }
        fd_drop(&(*ledger)->fd); /* there may be thousands */
    }
    qsort(sweep->ledgers, sweep->count, sizeof(struct ledger *), latest_first);
    return 0;
}

static int64_t oldest_kept_ms(void) {
    return clock_wall_ms() - PRUNE_DAYS * DAY_MS;
}

static int choose(struct sweep *sweep, struct err *e) {
    SCOPED(landing) struct landing landing = {0};
    size_t later = 0;

    int r = landing_find(sweep->vault, &landing, e);
    if (r < 0 || read_ledgers(sweep, e) < 0) {
        return e->code;
    }
    sweep->report = (struct prune_report){.busy = (size_t)r};
    sweep->is_landing = r > 0;
    for (size_t i = 0; i < sweep->count && !sweep->is_landing; i++) {
        const struct ledger *ledger = sweep->ledgers[i];
        SCOPED(indices) struct indices steps = ledger_steps(ledger, 0, ~PLACES(PLACE_NONE));
        bool is_due = sweep->order.all || ledger_time_ms(ledger) < oldest_kept_ms() ||
                      later >= PRUNE_CONVERSATIONS;

        later += steps.count > 0;
        if (is_due && !sweep->order.unapplied && ledger_is_waiting(ledger)) {
            sweep->report.unapplied++;
        } else if (is_due) {
            sweep->report.conversations++;
            strv_add(&sweep->going, ledger->id);
            ledger_drop(&sweep->ledgers[i]);
        }
    }
    return 0;
}

static void keep(struct sweep *sweep, const struct difference *difference) {
    const struct oid ids[] = {difference->before, difference->after};

    for (size_t i = 0; i < COUNT(ids); i++) {
        sweep->kept = xgrow(sweep->kept, sweep->kept_count, sizeof *sweep->kept);
        sweep->kept[sweep->kept_count++] = ids[i];
    }
}

static void keep_bookmarks(struct sweep *sweep) {
    SCOPED(strv) struct strv names = {0};
    struct oid tree;

    bookmark_sweep(sweep->vault, &names);
    for (size_t i = 0; i < names.count; i++) {
        if (bookmark_read(sweep->vault, names.items[i], &tree)) {
            keep(sweep, &(struct difference){tree, tree});
        }
    }
}

static int list_kept(struct sweep *sweep, struct oid **ids, size_t *count, struct err *e) {
    if (sweep->is_landing) {
        return err_set(e, -EBUSY, "an apply or an undo was interrupted");
    }
    for (size_t i = 0; i < sweep->count; i++) {
        for (size_t k = 0; sweep->ledgers[i] && k < sweep->ledgers[i]->count; k++) {
            const struct deed *deed = &sweep->ledgers[i]->entries[k].deed;
            if (deed->kind != DEED_TURN) {
                keep(sweep, &deed->difference);
            }
            if (deed->flags & DEED_PARTIAL) {
                keep(sweep, &deed->part);
            }
        }
    }
    /* A ledger with no snapshot may yet have a bundle beside it, so the vault must stay. */
    if (sweep->kept_count == 0 && sweep->count > sweep->going.count) {
        struct difference nothing;
        if (tree_empty(sweep->vault, &nothing.before, e) < 0) {
            return e->code;
        }
        nothing.after = nothing.before;
        keep(sweep, &nothing);
    }
    keep_bookmarks(sweep);
    *count = sweep->kept_count;
    *ids = mem_take(&sweep->kept);
    return 0;
}

/* Chooses again, now that nobody can add to a ledger. */
static int remove_chosen(void *context, struct oid **ids, size_t *count, struct err *e) {
    struct sweep *sweep = context;

    if (choose(sweep, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < sweep->going.count; i++) {
        if (ledger_remove(sweep->vault, sweep->going.items[i], &sweep->report.freed_bytes, e) < 0) {
            return e->code;
        }
    }
    return list_kept(sweep, ids, count, e);
}

/* A vault that only ever took first snapshots has no ledger to go by. */
static bool is_forsaken(const struct sweep *sweep) {
    struct stat st;

    return sweep->count == 0 && stat(vault_folder(sweep->vault), &st) == 0 &&
           (int64_t)st.st_mtime * 1000 < oldest_kept_ms();
}

static int sweep_project(const char *project, const struct prune_order *order, bool is_asked_for,
                         struct prune_report *total, struct err *e) {
    SCOPED(sweep) struct sweep sweep = {.order = *order};
    uint64_t freed_bytes = 0;

    /* Unasked, we cannot tell that from a disk that is not mounted just now. */
    sweep.order.all |= is_asked_for && access(project, F_OK) < 0 && errno == ENOENT;
    int r = vault_open(project, VAULT_EXISTING, &sweep.vault, e);
    if (r < 0 || choose(&sweep, e) < 0) {
        return r == -ENOENT ? 0 : e->code;
    }
    if (!order->dry_run && (is_asked_for || sweep.going.count > 0 || is_forsaken(&sweep))) {
        r = vault_collect(sweep.vault, remove_chosen, &sweep, &freed_bytes, e);
    }
    if (r == -EBUSY) {
        sweep.report = (struct prune_report){.busy = 1};
    }
    total->freed_bytes += sweep.report.freed_bytes + freed_bytes;
    total->conversations += sweep.report.conversations;
    total->unapplied += sweep.report.unapplied;
    total->busy += sweep.report.busy;
    return r == -EBUSY ? 0 : r;
}

static int sweep_all(const struct prune_order *order, bool is_asked_for,
                     struct prune_report *report, struct err *e) {
    SCOPED(strv) struct strv projects = {0};
    struct err later;

    int r = vault_list(&projects, e);
    for (size_t i = 0; i < projects.count; i++) {
        struct err *failure = r == 0 ? e : &later;
        if (sweep_project(projects.items[i], order, is_asked_for, report, failure) < 0) {
            err_wrap(failure, "prune the snapshots of %s", projects.items[i]);
            r = e->code;
        }
    }
    return r;
}

int prune_snapshots(const struct prune_order *order, struct prune_report *report, struct err *e) {
    return sweep_all(order, true, report, e);
}

/* The time of an empty file says when it was last done. */
static bool claim_day(void) {
    SCOPED(mem) char *data = paths_data();
    SCOPED(mem) char *path = xasprintf("%s/snapshots.pruned", data);
    struct stat st;

    bool exists = stat(path, &st) == 0;
    if (exists && llabs(clock_wall_ms() - (int64_t)st.st_mtime * 1000) < DAY_MS) {
        return false;
    }
    SCOPED(fd) int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    return fd >= 0 && futimens(fd, NULL) == 0 && exists;
}

void prune_if_due(const struct notifier *notifier) {
    struct prune_report report = {0};
    struct err e;

    if (claim_day() && sweep_all(&(struct prune_order){0}, false, &report, &e) < 0) {
        notify(notifier, NOTICE_DETAIL, "%s", e.msg);
    }
    if (report.freed_bytes > 0) {
        notify(notifier, NOTICE_DETAIL, "pruned %s of old snapshots",
               TEXT_SIZE(report.freed_bytes));
    }
}

static int keep_the_rest(void *context, struct oid **ids, size_t *count, struct err *e) {
    SCOPED(landing) struct landing landing = {0};
    struct sweep *sweep = context;

    sweep->is_landing = landing_find(sweep->vault, &landing, e) != 0;
    return read_ledgers(sweep, e) < 0 ? e->code : list_kept(sweep, ids, count, e);
}

void prune_if_unused(const char *project) {
    SCOPED(sweep) struct sweep sweep = {0};
    SCOPED(strv) struct strv ids = {0};
    uint64_t freed_bytes = 0;
    struct err ignored;

    if (vault_open(project, VAULT_EXISTING, &sweep.vault, &ignored) == 0 &&
        ledger_list(sweep.vault, &ids, &ignored) == 0 && ids.count == 0) {
        vault_collect(sweep.vault, keep_the_rest, &sweep, &freed_bytes, &ignored);
    }
}

int prune_conversation(const char *id, struct err *e) {
    SCOPED(strv) struct strv projects = {0};
    int found = 0;

    if (vault_list(&projects, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < projects.count; i++) {
        SCOPED(sweep) struct sweep sweep = {0};
        SCOPED(strv) struct strv ids = {0};
        uint64_t freed_bytes = 0;
        struct err ignored;

        if (vault_open(projects.items[i], VAULT_EXISTING, &sweep.vault, &ignored) < 0 ||
            ledger_list(sweep.vault, &ids, &ignored) < 0 || !strv_has(&ids, id)) {
            continue;
        }
        if (ledger_remove(sweep.vault, id, NULL, e) < 0) {
            return e->code;
        }
        /* If it is in use, the content goes with a later pruning. */
        vault_collect(sweep.vault, keep_the_rest, &sweep, &freed_bytes, &ignored);
        found = 1;
    }
    return found;
}
