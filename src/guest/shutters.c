#include "guest/shutters.h"

#include <sys/stat.h>
#include <unistd.h>

#include "core/mem.h"

static bool open_up(const char *root, const char *path, struct inventory *opened) {
    SCOPED(mem) char *whole = xasprintf("%s/%s", root, path);
    struct stat st;

    if (lstat(whole, &st) < 0 || (!S_ISREG(st.st_mode) && !S_ISDIR(st.st_mode))) {
        return false;
    }
    mode_t wanted = S_ISDIR(st.st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    if ((st.st_mode & wanted) == wanted || access(whole, (int)(wanted >> 6)) == 0 ||
        chmod(whole, st.st_mode | wanted) < 0) {
        return false;
    }
    inventory_add(opened, (struct stock){path, .mode = st.st_mode & 07777});
    return true;
}

static bool may_be_shut(const struct scan_entry *entry) {
    return entry->kind == SCAN_UNREADABLE ||
           (entry->kind == SCAN_FILE && !(entry->mode & S_IRUSR)) ||
           (entry->kind == SCAN_FOLDER && !(entry->mode & S_IXUSR));
}

static bool open_all(const char *root, const struct scan *scan, struct inventory *opened) {
    SCOPED(buf) struct buf path = BUF_INIT(SIZE_MAX); /* the depth limits it */
    bool has_opened = false;

    for (size_t i = 0; i < scan->count; i++) {
        has_opened |=
            may_be_shut(&scan->entries[i]) && open_up(root, scan_path(scan, i, &path), opened);
    }
    return has_opened;
}

/* Each round gets one folder deeper. The bound is for a job that keeps shutting them. */
int shutters_scan(const char *root, const struct scan_rules *rules, struct inventory *opened,
                  struct scan **out, struct err *e) {
    SCOPED(inventory) struct inventory stays_open = INVENTORY_INIT;

    open_up(root, "", &stays_open);

    int r = scan_take(root, rules, out, e);
    for (int round = 0; r == 0 && round < WALK_DEPTH_MAX && open_all(root, *out, opened); round++) {
        scan_drop(out);
        r = scan_take(root, rules, out, e);
    }
    inventory_index(opened);
    return r;
}

void shutters_close(const char *root, const struct inventory *opened) {
    for (size_t i = opened->count; i-- > 0;) {
        SCOPED(mem) char *whole = xasprintf("%s/%s", root, opened->items[i].path);
        chmod(whole, opened->items[i].mode);
    }
}
