/*
 * Every path that differs between the three snapshots gets an entry, a folder before what it holds.
 * A path that has none is the same in all three, so its parents are folders in all three.
 *
 * An entry is first decided by itself, then what it holds, and then the two are made to agree.
 */
#include "snapshot/merge/merge.h"

#include <sys/stat.h>

#include "core/mem.h"
#include "parcel/parcel.h"
#include "snapshot/merge/lines.h"
#include "snapshot/merge/names.h"

struct entry {
    const char *path;
    struct node from, to, onto, result;
    struct entry *end; /* of what it holds */
    bool involved;     /* it, or something in it, is to be carried over */
};

struct merger {
    struct vault *vault;
    const struct merge *merge;
    struct merge_report *report;
    struct err *e;
};

void merge_report_drop(struct merge_report *report) {
    strv_drop(&report->conflicts);
    strv_drop(&report->skipped);
}

/* Both lists start at `from`. Returns the end of the entries. */
static struct entry *pair_up(const struct changes *carried, const struct changes *local,
                             struct entry *out) {
    for (size_t c = 0, l = 0; c < carried->count || l < local->count; out++) {
        int order = c == carried->count ? 1
                    : l == local->count
                        ? -1
                        : parcel_compare_paths(carried->items[c].path, local->items[l].path);
        const struct change *either = order <= 0 ? &carried->items[c] : &local->items[l];
        out->path = either->path;
        out->from = either->before;
        out->to = order <= 0 ? carried->items[c++].after : out->from;
        out->onto = out->result = order >= 0 ? local->items[l++].after : out->from;
    }
    return out;
}

static bool is_chosen(const struct strv *paths, const char *path) {
    for (size_t i = 0; paths && i < paths->count; i++) {
        const char *chosen = paths->items[i];
        if (!*chosen || strcmp(path, chosen) == 0 || names_is_beneath(path, chosen)) {
            return true;
        }
    }
    return !paths;
}

/* Finds what the entry holds, and forgets each change that was not chosen, unless it makes a folder
 * for one that was. */
static void outline(const struct strv *paths, struct entry *entry, const struct entry *limit) {
    struct entry *next = entry + 1;

    for (; next < limit && names_is_beneath(next->path, entry->path); next = next->end) {
        outline(paths, next, limit);
        entry->involved |= next->involved;
    }
    entry->end = next;
    bool needed = entry->involved && entry->from.kind != NODE_FOLDER;
    if (!needed && !is_chosen(paths, entry->path)) {
        entry->to = entry->from;
    }
    entry->involved |= !node_equal(&entry->from, &entry->to);
}

/* Leaves the entry and all that it holds as `onto` has them. */
static void leave(struct entry *entry, struct strv *list) {
    for (struct entry *each = entry; each < entry->end; each++) {
        each->result = each->onto;
    }
    strv_add(list, entry->path);
}

static bool merge_mode(const struct entry *entry, uint16_t *out) {
    uint16_t to = entry->to.mode, onto = entry->onto.mode;

    if (entry->from.kind != entry->to.kind) {
        /* Both sides made it, each under a umask of its own. */
        *out = onto;
        return ((to ^ onto) & S_IXUSR) == 0;
    }
    *out = to == entry->from.mode ? onto : to;
    return to == onto || to == entry->from.mode || onto == entry->from.mode;
}

/* This and the next two return 1 with a result, or 0 for a conflict. */
static int read_text(struct merger *m, const struct oid *id, struct buf *out) {
    return vault_read(m->vault, id, out, m->e) < 0 ? m->e->code : lines_can_merge(buf_span(out));
}

static int merge_content(struct merger *m, const struct entry *entry, struct oid *out) {
    const struct oid *from = &entry->from.id, *to = &entry->to.id, *onto = &entry->onto.id;
    SCOPED(buf) struct buf base = BUF_INIT(SIZE_MAX);
    SCOPED(buf) struct buf carried = BUF_INIT(SIZE_MAX);
    SCOPED(buf) struct buf local = BUF_INIT(SIZE_MAX);
    SCOPED(buf) struct buf merged = BUF_INIT(SIZE_MAX);

    if (oid_equal(to, onto)) {
        *out = *onto;
        return 1;
    }
    if (entry->from.kind != NODE_FILE || entry->to.kind != NODE_FILE) {
        return 0;
    }
    if (oid_equal(from, to) || oid_equal(from, onto)) {
        *out = oid_equal(from, to) ? *onto : *to;
        return 1;
    }
    int r;
    if ((r = read_text(m, from, &base)) <= 0 || (r = read_text(m, to, &carried)) <= 0 ||
        (r = read_text(m, onto, &local)) <= 0) {
        return r;
    }
    r = lines_merge(buf_span(&base), buf_span(&local), buf_span(&carried), &merged, m->e);
    return r > 0 && vault_write(m->vault, buf_span(&merged), out, m->e) < 0 ? m->e->code : r;
}

static int merge_node(struct merger *m, struct entry *entry) {
    struct node *result = &entry->result;

    if (node_equal(&entry->from, &entry->to) || node_equal(&entry->onto, &entry->to)) {
        return 1;
    }
    if (node_equal(&entry->from, &entry->onto)) {
        *result = entry->to;
        return 1;
    }
    if (entry->to.kind != entry->onto.kind) {
        return 0;
    }
    /* Force on the mode alone must not cost the lines that were changed since. */
    bool agreed = merge_mode(entry, &result->mode);
    if (!agreed && !m->merge->force) {
        return 0;
    }
    result->mode = agreed ? result->mode : entry->to.mode;
    return merge_content(m, entry, &result->id);
}

static bool holds_any(const struct entry *entry, bool omitted) {
    for (const struct entry *each = entry + 1; each < entry->end; each++) {
        if (omitted ? each->result.kind == NODE_OMITTED : each->result.kind != NODE_ABSENT) {
            return true;
        }
    }
    return false;
}

/* For an entry that one side has taken away as a folder, and the other has put something in. */
static void reconcile(struct merger *m, struct entry *entry) {
    bool local_folder = entry->onto.kind == NODE_FOLDER;

    if (entry->result.kind == NODE_ABSENT) {
        entry->result = local_folder ? entry->onto : entry->to;
    } else if (!m->merge->force) {
        leave(entry, &m->report->conflicts);
    } else if (holds_any(entry, true)) {
        leave(entry, &m->report->skipped);
    } else if (local_folder) {
        for (struct entry *each = entry + 1; each < entry->end; each++) {
            each->result = (struct node){0};
        }
    } else {
        entry->result = entry->to;
    }
}

/* Whether the entry has to be left alone; it is then reported. */
static bool is_beyond_reach(struct merger *m, struct entry *entry) {
    bool clears =
        m->merge->clears_special && node_is_special(&entry->from) && node_is_special(&entry->onto);
    bool unknown = (entry->from.kind == NODE_OMITTED && !clears) || entry->to.kind == NODE_OMITTED;

    if (unknown && node_equal(&entry->onto, &entry->to) && entry->to.kind != NODE_FOLDER) {
        return true;
    }
    if (unknown || !names_may_be_written(entry->path)) {
        leave(entry, &m->report->skipped);
        return true;
    }
    if (entry->onto.kind == NODE_OMITTED && !clears) {
        leave(entry, m->merge->force ? &m->report->skipped : &m->report->conflicts);
        return true;
    }
    return false;
}

static int decide(struct merger *m, struct entry *entry) {
    if (!entry->involved || is_beyond_reach(m, entry)) {
        return 0;
    }
    int r = merge_node(m, entry);
    if (r < 0) {
        return err_wrap(m->e, "merge %s", entry->path);
    }
    if (r == 0 && !m->merge->force) {
        leave(entry, &m->report->conflicts);
        return 0;
    }
    if (r == 0) {
        entry->result = entry->to;
    }
    for (struct entry *each = entry + 1; each < entry->end; each = each->end) {
        if (decide(m, each) < 0) {
            return m->e->code;
        }
    }
    if (entry->result.kind != NODE_FOLDER && holds_any(entry, false)) {
        reconcile(m, entry);
    }
    return 0;
}

/* Several merges may have met the same path. */
static void name_once(struct strv *list) {
    struct strv unique = {0};

    strv_sort(list);
    for (size_t i = 0; i < list->count; i++) {
        if (i == 0 || strcmp(list->items[i], list->items[i - 1]) != 0) {
            strv_add(&unique, list->items[i]);
        }
    }
    strv_drop(list);
    *list = unique;
}

int merge_trees(struct vault *vault, const struct merge *merge, struct oid *out,
                struct merge_report *report, struct err *e) {
    struct merger m = {vault, merge, report, e};
    SCOPED(changes) struct changes carried = {0};
    SCOPED(changes) struct changes local = {0};
    SCOPED(changes) struct changes edits = {0};

    if (tree_compare(vault, &merge->from, &merge->to, &carried, e) < 0 ||
        tree_compare(vault, &merge->from, &merge->onto, &local, e) < 0) {
        return e->code;
    }
    SCOPED(mem) struct entry *entries = xcalloc(carried.count + local.count, sizeof *entries);
    const struct entry *end = pair_up(&carried, &local, entries);
    for (struct entry *entry = entries; entry < end; entry = entry->end) {
        outline(merge->paths, entry, end);
        if (decide(&m, entry) < 0) {
            return e->code;
        }
    }
    for (const struct entry *entry = entries; entry < end; entry++) {
        if (!node_equal(&entry->onto, &entry->result)) {
            changes_add(&edits, entry->path, entry->onto, entry->result);
        }
    }
    name_once(&report->conflicts);
    name_once(&report->skipped);
    struct oid onto = merge->onto; /* `out` may point at it */
    return tree_edit(vault, &onto, &edits, out, e);
}
