#include "snapshot/narrow.h"

#include <sys/stat.h>

#include "core/mem.h"
#include "snapshot/merge/merge.h"

/* A snapshot follows no link, so a file that it has at this path is the one that was written. */
static bool is_plain_file(struct vault *vault, const struct oid *tree, const char *path) {
    SCOPED(mem) char *whole = xasprintf("%s/%s", vault_project(vault), path);
    struct err ignored;
    struct node node;
    struct stat st;

    return tree_path_is_valid(span_of(path)) &&
           tree_find(vault, tree, path, &node, &ignored) == 0 && node.kind == NODE_FILE &&
           lstat(whole, &st) == 0 && st.st_nlink == 1;
}

int narrow_step(struct vault *vault, const struct strv *paths, struct difference *step,
                struct err *e) {
    SCOPED(merge_report) struct merge_report report = {0};
    struct merge merge = {step->before, step->after, step->before, paths};
    struct oid narrowed;

    for (size_t i = 0; i < paths->count; i++) {
        if (!is_plain_file(vault, &step->after, paths->items[i])) {
            return 0;
        }
    }
    if (merge_trees(vault, &merge, &narrowed, &report, e) < 0 || vault_flush(vault, e) < 0) {
        return e->code;
    }
    if (report.conflicts.count + report.skipped.count == 0) {
        step->after = narrowed;
    }
    return 0;
}
