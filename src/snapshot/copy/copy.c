#include "snapshot/copy/copy.h"

#include "base/text.h"
#include "core/mem.h"
#include "fs/scan.h"
#include "sandbox/delivery.h"
#include "sandbox/files.h"
#include "snapshot/copy/bundle.h"
#include "snapshot/copy/cargo.h"
#include "snapshot/copy/receipt.h"

#define NAME_SIZE 13

/* "NAME ID" of the latest inventory and its snapshot, so that one who joins need not read all. */
#define LABEL_PATH GUEST_SCRATCH "/copy-label"

/* The guest keeps an inventory of each scan, and tells only what differs from it. */
struct stocktaking {
    char name[NAME_SIZE]; /* "" for none */
    struct oid tree;      /* what the copy then held */
    size_t count;         /* of its nodes */
    struct strv left_out;
};

struct copy {
    struct vault *vault;
    const struct sandbox *sandbox;
    struct veil veil;
    struct oid empty, last;
    struct stocktaking stock;
    char obsolete[NAME_SIZE]; /* the inventory before that one */
};

void copy_drop(struct copy **copy) {
    if (*copy) {
        veil_drop(&(*copy)->veil);
        strv_drop(&(*copy)->stock.left_out);
        free(mem_take(copy));
    }
}

static int copy_new(struct vault *vault, const struct exclusions *exclusions,
                    const struct sandbox *sandbox, struct copy **out, struct err *e) {
    struct copy *copy = *out = xcalloc(1, sizeof *copy);

    copy->vault = vault;
    copy->sandbox = sandbox;
    if (veil_init(&copy->veil, exclusions, e) < 0 || tree_empty(vault, &copy->empty, e) < 0) {
        return e->code;
    }
    copy->last = copy->stock.tree = copy->empty;
    return 0;
}

static bool is_left_out(const struct node *node) {
    return node->kind == NODE_OMITTED &&
           (node->why == OMITTED_LARGE || node->why == OMITTED_UNREADABLE);
}

/* Makes the stock that of `tree`, which differs from its own by `changes`. */
static int restock(struct copy *copy, const struct oid *tree, const struct changes *changes,
                   struct err *e) {
    struct stocktaking *stock = &copy->stock;
    SCOPED(strv) struct strv left_out = {0};
    size_t count = stock->count;
    struct node node;

    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        count += change->after.kind != NODE_ABSENT;
        count -= change->before.kind != NODE_ABSENT && count > 0;
        if (is_left_out(&change->after) && !is_left_out(&change->before)) {
            strv_add(&left_out, change->path);
        }
    }
    if (count > (size_t)2 * SCAN_COUNT_MAX) {
        return err_set(e, -EPROTO, "the sandbox reported more than a snapshot holds");
    }
    for (size_t i = 0; i < stock->left_out.count; i++) {
        if (tree_find(copy->vault, tree, stock->left_out.items[i], &node, e) == 0 &&
            is_left_out(&node)) {
            strv_add(&left_out, stock->left_out.items[i]);
        }
    }
    strv_drop(&stock->left_out);
    strv_add_all(&stock->left_out, &left_out);
    stock->count = count;
    copy->last = stock->tree = *tree;
    return 0;
}

/* Looks at the host, for what it has there that neither it nor `tree` stores. */
static int find_one_way(struct copy *copy, const struct oid *tree, const struct cancel *cancel,
                        struct oid *host_tree, struct err *e) {
    SCOPED(camera) struct camera *camera = camera_new(copy->vault, copy->veil.exclusions);
    SCOPED(shot) struct shot shot = {0};
    SCOPED(changes) struct changes all = {0};
    struct node node;

    if (camera_take(camera, tree, 1, cancel, &shot, e) < 0 ||
        tree_compare(copy->vault, &copy->empty, &shot.tree, &all, e) < 0) {
        return e->code;
    }
    for (const struct change *change = all.items; change && change < all.items + all.count;
         change++) {
        if (change->after.kind == NODE_OMITTED &&
            tree_find(copy->vault, tree, change->path, &node, e) == 0 && !node_is_stored(&node)) {
            strv_add(&copy->veil.one_way, change->path);
        }
    }
    strv_sort(&copy->veil.one_way);
    *host_tree = shot.tree;
    return 0;
}

/* What the guest's scan should know beyond its inventory. */
static int give_past(void *context, struct parcel_sink sink, struct err *e) {
    const struct changes *changes = context;

    for (size_t i = 0; i < changes->count; i++) {
        const struct node *node = &changes->items[i].after;
        struct parcel_item item = {node_is_stored(node) ? PARCEL_FILE : PARCEL_OMITTED,
                                   changes->items[i].path};
        if ((node_is_stored(node) || node->why == OMITTED_LARGE) &&
            parcel_give(sink, item, e) < 0) {
            return e->code;
        }
    }
    return 0;
}

/* With no sink, the guest only takes stock. */
static int scan(const struct copy *copy, const char *name, struct changes *past,
                struct parcel_sink sink, const struct cancel *cancel, struct err *e) {
    SCOPED(request) struct request request = REQUEST_INIT(copy->sandbox);
    const struct exclusions *exclusions = copy->veil.exclusions;
    SCOPED(strv) struct strv above = {0};

    walk_rules_above(vault_project(copy->vault), &above);
    scan_request_code(ENCODE_TO(&request.message),
                      &(struct scan_request){copy->stock.name, name, copy->obsolete, !sink.take,
                                             exclusions->globs, exclusions->paths, above});
    return delivery_run(&request, OPERATION_SCAN, (struct delivery){give_past, past, sink}, cancel,
                        e);
}

static void adopt_inventory(struct copy *copy, const char name[NAME_SIZE],
                            const struct cancel *cancel) {
    SCOPED(mem) char *path = sandbox_own_path(copy->sandbox, LABEL_PATH);
    char label[NAME_SIZE + OID_TEXT_SIZE];

    memcpy(copy->obsolete, copy->stock.name, NAME_SIZE);
    memcpy(copy->stock.name, name, NAME_SIZE);
    snprintf(label, sizeof label, "%s ", name);
    oid_format(&copy->stock.tree, label + NAME_SIZE);
    sandbox_write(copy->sandbox, path, span_of(label), cancel, &(struct err){0});
}

static int fill(struct copy *copy, const struct oid *tree, const struct cancel *cancel,
                struct err *e) {
    SCOPED(changes) struct changes all = {0};
    struct cargo cargo = {copy->vault, &copy->veil, &copy->sandbox->notifier, cancel, &all, *tree};
    char name[NAME_SIZE];

    text_random_id(name, sizeof name);
    if (find_one_way(copy, tree, cancel, &cargo.host_tree, e) < 0 ||
        tree_compare(copy->vault, &copy->empty, tree, &all, e) < 0 ||
        delivery_put(copy->sandbox, (struct put_request){copy->sandbox->guest.workspace, ""},
                     (struct delivery){cargo_produce_all, &cargo}, cancel, e) < 0 ||
        scan(copy, name, &all, (struct parcel_sink){0}, cancel, e) < 0 ||
        restock(copy, tree, &all, e) < 0) {
        return e->code;
    }
    adopt_inventory(copy, name, cancel);
    return 0;
}

static int explain(const char *doing, struct err *e) {
    return sandbox_is_fatal(e->code) ? e->code : err_wrap(e, "cannot %s", doing);
}

int copy_put(struct vault *vault, const struct exclusions *exclusions, const struct oid *tree,
             const struct sandbox *sandbox, const struct cancel *cancel, struct copy **out,
             struct err *e) {
    SCOPED(copy) struct copy *copy = NULL;

    if (copy_new(vault, exclusions, sandbox, &copy, e) < 0 || fill(copy, tree, cancel, e) < 0) {
        return explain("copy the project into the sandbox", e);
    }
    *out = mem_take(&copy);
    return 0;
}

static int collect(void *text, bool is_stderr, struct span bytes, struct err *e) {
    (void)is_stderr;
    return buf_add(text, bytes) ? 0 : request_malformed_reply(e);
}

/* The sandbox wrote the label as likely as not. So its snapshot counts only if the vault has it,
 * and if it stores nothing that this client holds back. */
static void follow_label(struct copy *copy, const struct cancel *cancel) {
    SCOPED(mem) char *path = sandbox_own_path(copy->sandbox, LABEL_PATH);
    SCOPED(buf) struct buf label = BUF_INIT(NAME_SIZE + OID_TEXT_SIZE);
    SCOPED(changes) struct changes all = {0};
    struct err ignored;
    struct oid tree;

    if (sandbox_read(copy->sandbox, path, (struct output){collect, &label}, cancel, &ignored) < 0 ||
        !oid_parse(span_after(buf_span(&label), NAME_SIZE), &tree) ||
        tree_compare(copy->vault, &copy->empty, &tree, &all, &ignored) < 0) {
        return;
    }
    for (size_t i = 0; i < all.count; i++) {
        if (node_is_stored(&all.items[i].after) &&
            veil_holds_back(&copy->veil, all.items[i].path)) {
            return;
        }
    }
    if (strnlen(label.ptr, NAME_SIZE) == NAME_SIZE && restock(copy, &tree, &all, &ignored) == 0) {
        memcpy(copy->stock.name, label.ptr, NAME_SIZE - 1);
    }
}

int copy_join(struct vault *vault, const struct exclusions *exclusions,
              const struct sandbox *sandbox, const struct cancel *cancel, struct copy **out,
              struct err *e) {
    SCOPED(copy) struct copy *copy = NULL;

    if (copy_new(vault, exclusions, sandbox, &copy, e) < 0) {
        return e->code;
    }
    follow_label(copy, cancel);
    if (find_one_way(copy, &copy->last, cancel, &(struct oid){0}, e) < 0) {
        return e->code;
    }
    *out = mem_take(&copy);
    return 0;
}

/* A scan with no inventory starts from nothing, and the guest has no say in these paths. */
static int restore_marks(const struct copy *copy, struct oid *tree, struct err *e) {
    SCOPED(changes) struct changes lost = {0};
    SCOPED(changes) struct changes marks = {0};
    struct oid bare = *tree;

    if (tree_compare(copy->vault, &bare, &copy->last, &lost, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < lost.count; i++) {
        const struct change *change = &lost.items[i];
        if (change->after.kind == NODE_OMITTED && veil_holds_back(&copy->veil, change->path) &&
            cargo_has_folder_for(copy->vault, &bare, change->path)) {
            changes_add(&marks, change->path, change->before, change->after);
        }
    }
    return tree_edit(copy->vault, &bare, &marks, tree, e);
}

static int take(struct copy *copy, const struct cancel *cancel, struct err *e) {
    bool is_afresh = !*copy->stock.name;
    const struct oid *base = is_afresh ? &copy->empty : &copy->stock.tree;
    SCOPED(receipt) struct receipt receipt = receipt_begin(copy->vault, &copy->veil, base);
    SCOPED(changes) struct changes past = {0};
    SCOPED(changes) struct changes changes = {0};
    char name[NAME_SIZE];
    struct oid tree;

    text_random_id(name, sizeof name);
    if (tree_compare(copy->vault, base, &copy->last, &past, e) < 0 ||
        scan(copy, name, &past, receipt_sink(&receipt), cancel, e) < 0 ||
        receipt_finish(&receipt, &tree, e) < 0 ||
        (is_afresh && restore_marks(copy, &tree, e) < 0) ||
        tree_compare(copy->vault, &copy->stock.tree, &tree, &changes, e) < 0 ||
        vault_flush(copy->vault, e) < 0 || restock(copy, &tree, &changes, e) < 0) {
        return e->code;
    }
    adopt_inventory(copy, name, cancel);
    return 0;
}

int copy_take(struct copy *copy, const struct cancel *cancel, struct shot *out, struct err *e) {
    int r = take(copy, cancel, e);

    if (r == -ESTALE && *copy->stock.name) {
        *copy->stock.name = '\0';
        r = take(copy, cancel, e);
    }
    if (r < 0) {
        return explain("take a snapshot of the copy", e);
    }
    out->tree = copy->last;
    strv_add_all(&out->left_out, &copy->stock.left_out);
    return 0;
}

/* Where `tree` stores what was omitted, all of it must go, and may come back from then on. */
static int compare_for_update(struct copy *copy, const struct oid *tree, struct changes *out,
                              struct err *e) {
    SCOPED(changes) struct changes changes = {0};
    SCOPED(changes) struct changes clearings = {0};
    struct oid cleared;

    if (tree_compare(copy->vault, &copy->last, tree, &changes, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < changes.count; i++) {
        const struct change *change = &changes.items[i];
        if (node_is_stored(&change->after)) {
            veil_lift(&copy->veil, change->path);
        }
        if (node_is_stored(&change->after) && change->before.kind == NODE_OMITTED) {
            changes_add(&clearings, change->path, change->before, (struct node){0});
        }
    }
    return tree_edit(copy->vault, &copy->last, &clearings, &cleared, e) < 0
               ? e->code
               : tree_compare(copy->vault, &cleared, tree, out, e);
}

int copy_update(struct copy *copy, const struct oid *tree, const struct cancel *cancel,
                struct err *e) {
    SCOPED(changes) struct changes changes = {0};
    struct cargo cargo = {copy->vault, &copy->veil, .changes = &changes};

    if (compare_for_update(copy, tree, &changes, e) < 0 ||
        (changes.count > 0 &&
         delivery_put(copy->sandbox, (struct put_request){copy->sandbox->guest.workspace, ""},
                      (struct delivery){cargo_produce_changes, &cargo}, cancel, e) < 0)) {
        return explain("bring the copy up to date", e);
    }
    copy->last = *tree;
    return 0;
}

int copy_bundle(struct copy *copy, const char *path, const struct cancel *cancel, struct err *e) {
    int r = bundle_fetch(copy->sandbox, path, cancel, e);

    return r < 0 ? explain("bring the copy's commits out", e) : r;
}
