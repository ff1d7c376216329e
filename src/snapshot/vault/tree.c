#include "snapshot/vault/tree.h"

#include "core/mem.h"
#include "fs/walk.h"
#include "parcel/parcel.h"
#include "snapshot/vault/folder.h"

bool node_equal(const struct node *a, const struct node *b) {
    return a->kind == b->kind && a->mode == b->mode && a->why == b->why &&
           oid_equal(&a->id, &b->id);
}

/* As callers see it: a folder's id tells of what it holds, and not of itself. */
static struct node outward(struct node node) {
    if (node.kind == NODE_FOLDER) {
        node.id = (struct oid){0};
    }
    return node;
}

void changes_add(struct changes *changes, const char *path, struct node before, struct node after) {
    changes->items = xgrow(changes->items, changes->count, sizeof *changes->items);
    changes->items[changes->count++] = (struct change){xstrdup(path), before, after};
}

void changes_drop(struct changes *changes) {
    for (size_t i = 0; i < changes->count; i++) {
        free(changes->items[i].path);
    }
    free(changes->items);
    *changes = (struct changes){0};
}

bool tree_path_is_valid(struct span path) {
    size_t depth = 0;

    if (span_ends(path, "/")) {
        return false;
    }
    for (struct span name; span_split(&path, '/', &name); depth++) {
        if (!name_is_valid(name)) {
            return false;
        }
    }
    return depth > 0 && depth <= WALK_DEPTH_MAX;
}

int tree_empty(struct vault *vault, struct oid *out, struct err *e) {
    SCOPED(folder) struct folder folder = {0};
    return folder_write(vault, &folder, out, e);
}

struct finder {
    struct vault *vault;
    struct oid tree;
    struct level {
        struct oid id;
        struct folder folder; /* read if it has a tree */
    } levels[WALK_DEPTH_MAX];
};

struct finder *finder_new(struct vault *vault, const struct oid *tree) {
    struct finder *finder = xcalloc(1, sizeof *finder);

    finder->vault = vault;
    finder->tree = *tree;
    return finder;
}

void finder_drop(struct finder **finder) {
    for (size_t i = 0; *finder && i < WALK_DEPTH_MAX; i++) {
        folder_drop(&(*finder)->levels[i].folder);
    }
    free(mem_take(finder));
}

int finder_find(struct finder *finder, const char *path, struct node *out, struct err *e) {
    struct node node = {NODE_FOLDER, .id = finder->tree};
    struct span rest = span_of(path), name;

    for (size_t depth = 0; node.kind != NODE_OMITTED && span_split(&rest, '/', &name); depth++) {
        if (node.kind != NODE_FOLDER || depth == WALK_DEPTH_MAX) {
            node = (struct node){NODE_ABSENT};
            break;
        }
        struct level *level = &finder->levels[depth];
        if (!level->folder.tree || !oid_equal(&level->id, &node.id)) {
            folder_drop(&level->folder);
            level->id = node.id;
            if (folder_read(finder->vault, &node.id, &level->folder, e) < 0) {
                return e->code;
            }
        }
        node = folder_find(&level->folder, name);
    }
    *out = outward(node);
    return 0;
}

int tree_find(struct vault *vault, const struct oid *tree, const char *path, struct node *out,
              struct err *e) {
    SCOPED(finder) struct finder *finder = finder_new(vault, tree);
    return finder_find(finder, path, out, e);
}

/* Any other node holds nothing. */
static int read_content(struct vault *vault, const struct node *node, struct folder *out,
                        struct err *e) {
    return node->kind == NODE_FOLDER ? folder_read(vault, &node->id, out, e) : 0;
}

struct comparison {
    struct vault *vault;
    struct buf path;
    struct changes *out;
};

static int compare_content(struct comparison *c, const struct node *from, const struct node *to,
                           struct err *e);

static int compare_nodes(struct comparison *c, struct span name, struct node from, struct node to,
                         struct err *e) {
    struct node before = outward(from), after = outward(to);
    size_t len = c->path.len;

    if (node_equal(&from, &to)) {
        return 0;
    }
    buf_add(&c->path, name);
    if (!node_equal(&before, &after)) {
        changes_add(c->out, buf_text(&c->path), before, after);
    }
    buf_add_char(&c->path, '/');

    bool is_known = !node_is_opaque(&from) && !node_is_opaque(&to);
    bool is_same = from.kind == to.kind && oid_equal(&from.id, &to.id);
    int r = is_known && !is_same ? compare_content(c, &from, &to, e) : 0;
    buf_truncate(&c->path, len);
    return r;
}

static int compare_content(struct comparison *c, const struct node *from, const struct node *to,
                           struct err *e) {
    static const struct node absent = {NODE_ABSENT};
    SCOPED(folder) struct folder a = {0};
    SCOPED(folder) struct folder b = {0};

    if (read_content(c->vault, from, &a, e) < 0 || read_content(c->vault, to, &b, e) < 0) {
        return e->code;
    }
    for (size_t i = 0, j = 0; i < a.count || j < b.count;) {
        int order = i == a.count   ? 1
                    : j == b.count ? -1
                                   : name_compare(a.items[i].name, b.items[j].name);
        struct span name = order <= 0 ? a.items[i].name : b.items[j].name;
        struct node before = order <= 0 ? a.items[i++].node : absent;
        struct node after = order >= 0 ? b.items[j++].node : absent;

        if (compare_nodes(c, name, before, after, e) < 0) {
            return e->code;
        }
    }
    return 0;
}

int tree_compare(struct vault *vault, const struct oid *from, const struct oid *to,
                 struct changes *out, struct err *e) {
    struct comparison c = {vault, BUF_INIT(SIZE_MAX), out};
    struct node a = {NODE_FOLDER, .id = *from}, b = {NODE_FOLDER, .id = *to};

    int r = oid_equal(from, to) ? 0 : compare_content(&c, &a, &b, e);
    buf_drop(&c.path);
    return r;
}

/* Changes in the order of a walk, whose paths all start with the same folder and its slash. */
struct edits {
    const struct change **items;
    size_t count, prefix_len;
};

/* Of two changes to one path, the later comes later and so wins. */
static int compare_changes(const void *left, const void *right) {
    const struct change *a = *(const struct change *const *)left;
    const struct change *b = *(const struct change *const *)right;
    int order = parcel_compare_paths(a->path, b->path);

    return order != 0 ? order : (a > b) - (a < b);
}

static struct span first_name(const struct edits *edits, size_t index) {
    const char *rest = edits->items[index]->path + edits->prefix_len;
    return (struct span){rest, strcspn(rest, "/")};
}

/* Moves off the front the edits of one name, and of all beneath it. */
static struct edits shift_edits(struct edits *edits, struct span name) {
    struct edits front = {edits->items, 0, edits->prefix_len + name.len + 1};

    while (front.count < edits->count && span_equal(first_name(edits, front.count), name)) {
        front.count++;
    }
    edits->items += front.count;
    edits->count -= front.count;
    return front;
}

/* With the members that do not apply zeroed, so that equal folders get equal ids. */
static struct node tidied(const struct node *node) {
    struct node tidy = {node->kind};

    if (node->kind == NODE_FILE || node->kind == NODE_FOLDER) {
        tidy.mode = node->mode & 0777;
    }
    if (node->kind == NODE_FILE || node->kind == NODE_LINK) {
        tidy.id = node->id;
    }
    tidy.why = node->kind == NODE_OMITTED ? node->why : 0;
    return tidy;
}

static int edit_content(struct vault *vault, const struct node *old, struct edits edits,
                        struct oid *out, struct err *e);

static int edit_node(struct vault *vault, struct node *node, struct edits edits, struct err *e) {
    struct node old = *node;

    for (; edits.count > 0 && !edits.items[0]->path[edits.prefix_len - 1]; edits.count--) {
        *node = tidied(&(*edits.items++)->after);
    }
    if (node->kind == NODE_FOLDER) {
        return edit_content(vault, &old, edits, &node->id, e);
    }
    for (size_t i = 0; i < edits.count; i++) {
        if (edits.items[i]->after.kind != NODE_ABSENT) {
            return err_set(e, -EINVAL, "%s would be in no folder", edits.items[i]->path);
        }
    }
    return 0;
}

static int edit_content(struct vault *vault, const struct node *old, struct edits edits,
                        struct oid *out, struct err *e) {
    SCOPED(folder) struct folder from = {0};
    SCOPED(folder) struct folder to = {0};

    if (read_content(vault, old, &from, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < from.count || edits.count > 0;) {
        int order = i == from.count    ? 1
                    : edits.count == 0 ? -1
                                       : name_compare(from.items[i].name, first_name(&edits, 0));
        struct item item = order <= 0 ? from.items[i++] : (struct item){first_name(&edits, 0)};

        if (order >= 0 && edit_node(vault, &item.node, shift_edits(&edits, item.name), e) < 0) {
            return e->code;
        }
        if (item.node.kind != NODE_ABSENT) {
            folder_add(&to, item.name, item.node);
        }
    }
    return folder_write(vault, &to, out, e);
}

int tree_edit(struct vault *vault, const struct oid *tree, const struct changes *changes,
              struct oid *out, struct err *e) {
    SCOPED(mem) const struct change **sorted = xcalloc(changes->count, sizeof(struct change *));

    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = sorted[i] = &changes->items[i];
        if (!tree_path_is_valid(span_of(change->path)) || change->after.kind > NODE_OMITTED ||
            tidied(&change->after).why > OMITTED_UNREADABLE) {
            return err_set(e, -EINVAL, "a snapshot cannot hold %s", change->path);
        }
    }
    qsort(sorted, changes->count, sizeof(struct change *), compare_changes);
    return edit_content(vault, &(struct node){NODE_FOLDER, .id = *tree},
                        (struct edits){sorted, changes->count}, out, e);
}
