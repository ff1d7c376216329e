#include "snapshot/tally.h"

#include "core/file.h"
#include "core/utf8.h"
#include "snapshot/merge/merge.h"

#define NAMED_MAX 8
#define NAME_BYTES_MAX 100

static int carry(struct vault *vault, struct merge merge, struct oid *out, struct err *e) {
    SCOPED(merge_report) struct merge_report report = {0};

    return merge_trees(vault, &merge, out, &report, e);
}

static int add_step(struct vault *vault, struct difference *sum, const struct difference *step,
                    struct err *e) {
    SCOPED(merge_report) struct merge_report report = {0};
    struct difference old = *sum;
    struct oid merged;

    if (oid_equal(&old.after, &step->before)) {
        sum->after = step->after;
        return 0;
    }
    if (merge_trees(vault, &(struct merge){step->before, step->after, old.after}, &merged, &report,
                    e) < 0) {
        return e->code;
    }
    sum->after = merged;
    if (report.conflicts.count == 0) {
        return 0;
    }
    /* The step built on the user's edits to these, so they belong to what it started from. */
    const struct strv *paths = &report.conflicts;
    if (carry(vault, (struct merge){old.after, step->before, old.before, paths}, &sum->before, e) <
        0) {
        return e->code;
    }
    return carry(vault, (struct merge){merged, step->after, merged, paths, true}, &sum->after, e);
}

int tally_steps(struct vault *vault, const struct ledger *ledger, const struct indices *steps,
                struct difference *out, struct err *e) {
    struct difference sum = {0};

    for (size_t i = 0; i < steps->count; i++) {
        const struct difference *step = &ledger->entries[steps->items[i]].deed.difference;
        if (i == 0) {
            sum = *step;
        } else if (add_step(vault, &sum, step, e) < 0) {
            return e->code;
        }
    }
    *out = sum;
    return 0;
}

int tally_rest(struct vault *vault, const struct ledger *ledger, const struct indices *steps,
               struct difference *out, struct err *e) {
    if (tally_steps(vault, ledger, steps, out, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; steps->count > 0 && i < ledger->count; i++) {
        const struct deed *apply = &ledger->entries[i].deed;
        bool counts = ledger->entries[i].stands && (apply->flags & DEED_PARTIAL) &&
                      apply->of.items[apply->of.count - 1] >= *steps->items;
        if (counts &&
            carry(vault, (struct merge){apply->part.before, apply->part.after, out->before},
                  &out->before, e) < 0) {
            return e->code;
        }
    }
    return 0;
}

static bool is_chosen(const char *path, const struct strv *paths) {
    for (size_t i = 0; paths && i < paths->count; i++) {
        if (path_within(path, paths->items[i])) {
            return true;
        }
    }
    return !paths;
}

int tally_changes(struct vault *vault, const struct ledger *ledger, const struct indices *steps,
                  const struct strv *paths, struct changes *out, struct err *e) {
    SCOPED(changes) struct changes all = {0};
    struct difference sum;

    if (tally_steps(vault, ledger, steps, &sum, e) < 0 ||
        (!difference_is_empty(&sum) && tree_compare(vault, &sum.before, &sum.after, &all, e) < 0)) {
        return e->code;
    }
    for (const struct change *change = all.items; all.count && change < all.items + all.count;
         change++) {
        if (is_chosen(change->path, paths)) {
            changes_add(out, change->path, change->before, change->after);
        }
    }
    return 0;
}

static bool is_file(const struct node *node) {
    return node->kind == NODE_FILE || node->kind == NODE_LINK;
}

/* Being over a limit is the one omission that says something of the content. */
static bool is_large(const struct node *node) {
    return node->kind == NODE_OMITTED && node->why == OMITTED_LARGE;
}

const char *tally_kind(const struct change *change) {
    const struct node *before = &change->before, *after = &change->after;
    bool was = is_file(before) || (is_large(before) && after->kind != NODE_FOLDER);
    bool is = is_file(after) || (is_large(after) && before->kind != NODE_FOLDER);

    if ((before->kind == NODE_OMITTED && !was) || (after->kind == NODE_OMITTED && !is)) {
        return NULL;
    }
    return was && is ? "modified" : was ? "deleted" : is ? "added" : NULL;
}

bool tally_describe(const struct changes *changes, struct buf *out) {
    static const char *const kinds[] = {"added", "modified", "deleted"};
    size_t counts[COUNT(kinds)] = {0}, folders = 0, start = out->len;

    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        const char *kind = tally_kind(change);
        for (size_t k = 0; kind && k < COUNT(kinds); k++) {
            counts[k] += strcmp(kind, kinds[k]) == 0;
        }
        folders += change->before.kind == NODE_FOLDER || change->after.kind == NODE_FOLDER;
    }
    for (size_t k = 0; k < COUNT(kinds); k++) {
        if (counts[k] > 0 && out->len > start) {
            buf_printf(out, ", %zu %s", counts[k], kinds[k]);
        } else if (counts[k] > 0) {
            buf_printf(out, "%zu file%s %s", counts[k], counts[k] == 1 ? "" : "s", kinds[k]);
        }
    }
    if (out->len == start && folders > 0) {
        buf_printf(out, "%zu folder%s changed", folders, folders == 1 ? "" : "s");
    }
    return out->len > start;
}

void tally_name_some(const struct strv *paths, struct buf *out) {
    for (size_t i = 0; i < MIN(paths->count, NAMED_MAX); i++) {
        struct span name = utf8_head(span_of(paths->items[i]), NAME_BYTES_MAX);

        buf_add_text(out, i > 0 ? ", " : "");
        for (const char *c = name.ptr; c < name.ptr + name.len; c++) {
            buf_add(out, *c == '\n' ? span_of("^J") : (struct span){c, 1});
        }
        buf_add_text(out, name.ptr[name.len] ? "..." : "");
    }
    if (paths->count > NAMED_MAX) {
        buf_printf(out, " and %zu more", paths->count - NAMED_MAX);
    }
}
