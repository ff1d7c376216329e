#include "snapshot/doubt.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "core/mem.h"

/* The times of files lag behind the clock, by a tick or a few. */
#define LAG_MS 50

static int64_t ms_of(struct statx_timestamp time) {
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static bool was_moved_in(const char *project, const char *path, int64_t since_ms) {
    SCOPED(mem) char *whole = xasprintf("%s/%s", project, path);
    struct statx st;

    return statx(AT_FDCWD, whole, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &st) == 0 &&
           (st.stx_mask & STATX_BTIME) && st.stx_nlink == 1 &&
           MAX(ms_of(st.stx_btime), ms_of(st.stx_mtime)) < since_ms - LAG_MS &&
           ms_of(st.stx_ctime) >= since_ms - LAG_MS;
}

static int compare_ids(const void *a, const void *b) {
    return memcmp(a, b, sizeof(struct oid));
}

void doubt_find_only_copies(const char *project, const struct changes *changes,
                            const struct changes *ways_back, int64_t since_ms, struct strv *out) {
    SCOPED(mem) struct oid *written = xcalloc(ways_back->count + 1, sizeof *written);

    for (size_t i = 0; i < ways_back->count; i++) {
        written[i] = ways_back->items[i].after.id;
    }
    qsort(written, ways_back->count, sizeof *written, compare_ids);
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        if (change->before.kind == NODE_FILE && change->after.kind == NODE_ABSENT &&
            !bsearch(&change->before.id, written, ways_back->count, sizeof *written, compare_ids) &&
            was_moved_in(project, change->path, since_ms)) {
            strv_add(out, change->path);
        }
    }
}

/* On a live mount each step comes just after its beginning. */
static bool is_live_step(const struct ledger_entry *entry) {
    return entry->place != PLACE_NONE && entry[-1].deed.kind == DEED_BEGIN;
}

static bool overlaps(const struct ledger *ledger, const struct indices *of,
                     const struct ledger_entry *step) {
    for (size_t i = 0; i < of->count; i++) {
        const struct ledger_entry *own = &ledger->entries[of->items[i]];
        if (is_live_step(own) && own[-1].deed.time_ms < step->deed.time_ms &&
            step[-1].deed.time_ms < own->deed.time_ms) {
            return true;
        }
    }
    return false;
}

void doubt_find_rivals(const struct vault *vault, const struct ledger *ledger,
                       const struct indices *of, struct strv *ids) {
    SCOPED(strv) struct strv all = {0};
    struct err ignored;

    ledger_list(vault, &all, &ignored);
    for (size_t i = 0; i < all.count; i++) {
        SCOPED(ledger) struct ledger *other = NULL;
        if (strcmp(all.items[i], ledger->id) == 0 ||
            ledger_open(vault, all.items[i], VAULT_EXISTING, &other, &ignored) < 0) {
            continue;
        }
        for (size_t k = 0; k < other->count; k++) {
            const struct ledger_entry *step = &other->entries[k];
            if (step->stands && is_live_step(step) && overlaps(ledger, of, step)) {
                strv_add(ids, other->id);
                break;
            }
        }
    }
}
