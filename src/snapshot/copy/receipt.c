#include "snapshot/copy/receipt.h"

#include "core/file.h"
#include "fs/scan.h"

/* As many may go as come, and a scan holds as many again that it leaves out. */
#define ITEMS_MAX ((uint64_t)4 * SCAN_COUNT_MAX)
#define PATH_BYTES_MAX (256 * MIB)

struct receipt receipt_begin(struct vault *vault, const struct veil *veil, const struct oid *base) {
    return (struct receipt){vault, veil, *base, .content = BUF_INIT(SCAN_FILE_MAX)};
}

void receipt_drop(struct receipt *receipt) {
    changes_drop(&receipt->removals);
    changes_drop(&receipt->settings);
    buf_drop(&receipt->content);
}

static int refuse(const char *what, struct err *e) {
    return err_set(e, -EPROTO, "the sandbox reported %s", what);
}

static int add(struct changes *list, const char *path, struct node node, struct err *e) {
    if (list->count > 0 && parcel_compare_paths(list->items[list->count - 1].path, path) >= 0) {
        return refuse("its changes out of order", e);
    }
    changes_add(list, path, (struct node){0}, node);
    return 0;
}

static int take_content(struct receipt *receipt, const struct parcel_item *item, struct err *e) {
    if (!receipt->keeps_file) {
        return 0;
    }
    if (!buf_add(&receipt->content, item->bytes)) {
        return refuse("a file that is over the limit of a snapshot", e);
    }
    struct node *node = &receipt->settings.items[receipt->settings.count - 1].after;
    return item->goes_on ? 0
                         : vault_write(receipt->vault, buf_span(&receipt->content), &node->id, e);
}

static int take_removal(struct receipt *receipt, const char *path, struct err *e) {
    const struct changes *list = &receipt->removals;
    struct node was;

    if (list->count > 0 && path_within(path, list->items[list->count - 1].path)) {
        return refuse("its changes out of order", e);
    }
    if (tree_find(receipt->vault, &receipt->base, path, &was, e) < 0) {
        return e->code;
    }
    return was.kind == NODE_ABSENT ? 0 : add(&receipt->removals, path, (struct node){0}, e);
}

static int take_omission(struct receipt *receipt, const struct parcel_item *item, struct err *e) {
    static const enum omission reasons[] = {
        [SCAN_IGNORED] = OMITTED_IGNORED,       [SCAN_EXCLUDED] = OMITTED_EXCLUDED,
        [SCAN_LARGE] = OMITTED_LARGE,           [SCAN_SPECIAL] = OMITTED_SPECIAL,
        [SCAN_UNREADABLE] = OMITTED_UNREADABLE,
    };

    if (item->why < SCAN_IGNORED || item->why >= COUNT(reasons)) {
        return refuse("a file of no known kind", e);
    }
    return add(&receipt->settings, item->path,
               (struct node){NODE_OMITTED, .why = reasons[item->why]}, e);
}

static int take_change(struct receipt *receipt, const struct parcel_item *item, struct err *e) {
    struct node node = {NODE_LINK};

    if (item->kind == PARCEL_GONE) {
        return take_removal(receipt, item->path, e);
    }
    if (item->kind == PARCEL_OMITTED) {
        return take_omission(receipt, item, e);
    }
    if (item->kind != PARCEL_LINK) {
        node = (struct node){item->kind == PARCEL_FILE ? NODE_FILE : NODE_FOLDER,
                             (uint16_t)item->mode};
    }
    receipt->keeps_file = node.kind != NODE_FOLDER;
    buf_clear(&receipt->content);
    return add(&receipt->settings, item->path, node, e) < 0 ? e->code
                                                            : take_content(receipt, item, e);
}

static int take(void *context, const struct parcel_item *item, struct err *e) {
    struct receipt *receipt = context;

    receipt->count += item->kind != PARCEL_PIECE;
    receipt->path_bytes += strlen(item->path);
    receipt->content_bytes += item->bytes.len;
    if (receipt->count > ITEMS_MAX || receipt->path_bytes > PATH_BYTES_MAX ||
        receipt->content_bytes > SCAN_BYTES_MAX) {
        return refuse("more than a snapshot holds", e);
    }
    if (item->kind == PARCEL_PIECE) {
        return take_content(receipt, item, e);
    }
    receipt->keeps_file = false;
    if (!tree_path_is_valid(span_of(item->path))) {
        return refuse("a path that no snapshot may hold", e);
    }
    return veil_holds_back(receipt->veil, item->path) ? 0 : take_change(receipt, item, e);
}

struct parcel_sink receipt_sink(struct receipt *receipt) {
    return (struct parcel_sink){take, receipt};
}

int receipt_finish(struct receipt *receipt, struct oid *out, struct err *e) {
    struct oid cleared;

    if (tree_edit(receipt->vault, &receipt->base, &receipt->removals, &cleared, e) < 0 ||
        tree_edit(receipt->vault, &cleared, &receipt->settings, out, e) < 0) {
        return e->code == -EINVAL ? refuse("a file that is in no folder", e) : e->code;
    }
    return 0;
}
