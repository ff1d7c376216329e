#include "snapshot/vault/folder.h"

#include <limits.h>

#include "core/mem.h"
#include "snapshot/vault/vault_private.h"

#define NOTES_NAME ".hutch-notes"
#define USUAL_UMASK 022

/* A folder is noted with the one of these that leaves the fewest modes to note. */
static const uint16_t umasks[] = {USUAL_UMASK, 002, 077, 027, 007, 0};

static const char *const omission_words[] = {
    [OMITTED_IGNORED] = "ignored", [OMITTED_EXCLUDED] = "excluded",     [OMITTED_LARGE] = "large",
    [OMITTED_SPECIAL] = "special", [OMITTED_UNREADABLE] = "unreadable",
};

/* Each with its mode before the umask. */
static const struct git_mode {
    const char *text;
    enum node_kind kind;
    uint16_t mode;
} git_modes[] = {
    {"100644 ", NODE_FILE, 0666},
    {"100755 ", NODE_FILE, 0777},
    {"40000 ", NODE_FOLDER, 0777},
    {"120000 ", NODE_LINK, 0},
};

static const struct git_mode *git_mode_of(const struct node *node) {
    return &git_modes[node->kind == NODE_FILE     ? (node->mode & 0100) != 0
                      : node->kind == NODE_FOLDER ? 2
                                                  : 3];
}

bool name_is_valid(struct span name) {
    /* Some file systems count their 255 in characters. */
    if (name.len == 0 || name.len > 4 * (size_t)NAME_MAX || memchr(name.ptr, '/', name.len) ||
        memchr(name.ptr, '\0', name.len)) {
        return false;
    }
    return name.ptr[0] != '.' ||
           !(span_is(name, ".") || span_is(name, "..") || span_is_nocase(name, ".git"));
}

void folder_drop(struct folder *folder) {
    free(folder->items);
    free(folder->tree);
    free(folder->notes);
    *folder = (struct folder){0};
}

void folder_add(struct folder *folder, struct span name, struct node node) {
    folder->items = xgrow(folder->items, folder->count, sizeof *folder->items);
    folder->items[folder->count++] = (struct item){name, node};
}

static int compare_items(const void *a, const void *b) {
    return name_compare(((const struct item *)a)->name, ((const struct item *)b)->name);
}

/* Git's order and ours seldom differ. */
static void sort_items(struct folder *folder, int (*compare)(const void *, const void *)) {
    for (size_t i = 1; i < folder->count; i++) {
        if (compare(&folder->items[i - 1], &folder->items[i]) > 0) {
            qsort(folder->items, folder->count, sizeof *folder->items, compare);
            return;
        }
    }
}

static struct item *find_item(struct item *items, size_t count, struct span name) {
    return count > 0 ? bsearch(&(struct item){name}, items, count, sizeof *items, compare_items)
                     : NULL;
}

struct node folder_find(const struct folder *folder, struct span name) {
    const struct item *item = find_item(folder->items, folder->count, name);
    return item ? item->node : (struct node){NODE_ABSENT};
}

static bool is_escaped(struct span name) {
    return name.len > 1 && name.ptr[0] == '.' && span_starts(name, NOTES_NAME);
}

static bool shift_item(struct span *text, struct item *out) {
    const struct git_mode *mode = git_modes;

    while (!span_skip(text, mode->text)) {
        if (++mode == git_modes + COUNT(git_modes)) {
            return false;
        }
    }
    if (!span_split(text, '\0', &out->name) || text->len < OID_SIZE) {
        return false;
    }
    out->node = (struct node){mode->kind, mode->mode};
    memcpy(out->node.id.bytes, span_shift(text, OID_SIZE).ptr, OID_SIZE);
    return true;
}

static bool parse_tree(struct folder *folder, struct span text, bool *has_notes) {
    for (struct item item; text.len > 0;) {
        if (!shift_item(&text, &item)) {
            return false;
        }
        if (span_is(item.name, NOTES_NAME)) {
            folder->notes_id = item.node.id;
            *has_notes = true;
        } else {
            item.name.len -= is_escaped(item.name);
            folder_add(folder, item.name, item.node);
        }
    }
    sort_items(folder, compare_items);
    return true;
}

static bool parse_record(struct folder *folder, size_t stored_count, struct span record) {
    struct span word = {0};
    uint64_t mode;

    span_split(&record, ' ', &word);
    for (size_t why = 0; why < COUNT(omission_words); why++) {
        if (span_is(word, omission_words[why])) {
            folder_add(folder, record, (struct node){NODE_OMITTED, .why = (enum omission)why});
            return true;
        }
    }
    struct item *item = find_item(folder->items, stored_count, record);
    if (!item || !span_number(word, 8, &mode) || mode > 0777) {
        return false;
    }
    item->node.mode = (uint16_t)mode;
    return true;
}

static bool parse_notes(struct folder *folder, struct span text) {
    size_t stored_count = folder->count;
    uint64_t umask = USUAL_UMASK;
    struct span record = {0};

    if (span_skip(&text, "umask ") &&
        !(span_split(&text, '\0', &record) && span_number(record, 8, &umask))) {
        return false;
    }
    for (size_t i = 0; i < stored_count; i++) {
        folder->items[i].node.mode &= (uint16_t)~umask;
    }
    while (span_split(&text, '\0', &record)) {
        if (!parse_record(folder, stored_count, record)) {
            return false;
        }
    }
    sort_items(folder, compare_items);
    return true;
}

/* Names from here are written into the project. */
static bool has_valid_names(const struct folder *folder) {
    for (size_t i = 0; i < folder->count; i++) {
        if (!name_is_valid(folder->items[i].name) ||
            (i > 0 && compare_items(&folder->items[i - 1], &folder->items[i]) >= 0)) {
            return false;
        }
    }
    return true;
}

static int read_text(struct vault *vault, enum object_type type, const struct oid *id, char **owner,
                     struct span *out, struct err *e) {
    SCOPED(buf) struct buf text = BUF_INIT(OBJECT_SIZE_MAX);

    if (vault_read_object(vault, type, id, &text, e) < 0) {
        return e->code;
    }
    out->len = text.len;
    out->ptr = *owner = buf_take(&text);
    return 0;
}

int folder_read(struct vault *vault, const struct oid *id, struct folder *out, struct err *e) {
    SCOPED(folder) struct folder folder = {0};
    struct span tree = {0}, notes = {0};
    bool has_notes = false;

    if (read_text(vault, OBJECT_TREE, id, &folder.tree, &tree, e) < 0) {
        return e->code;
    }
    bool is_valid = parse_tree(&folder, tree, &has_notes);
    if (has_notes &&
        read_text(vault, OBJECT_BLOB, &folder.notes_id, &folder.notes, &notes, e) < 0) {
        return e->code;
    }
    if (!is_valid || !parse_notes(&folder, notes) || !has_valid_names(&folder)) {
        char text[OID_TEXT_SIZE];
        oid_format(id, text);
        return err_set(e, -EBADMSG, "the snapshots in %s are damaged: tree %s is malformed",
                       vault->folder, text);
    }
    *out = folder;
    folder = (struct folder){0};
    return 0;
}

static bool mode_follows(const struct node *node, uint16_t umask) {
    return node->kind == NODE_OMITTED || node->mode == (git_mode_of(node)->mode & ~umask);
}

static uint16_t choose_umask(const struct folder *folder) {
    size_t fewest = SIZE_MAX;
    uint16_t best = USUAL_UMASK;

    for (size_t u = 0; u < COUNT(umasks) && fewest > 0; u++) {
        size_t misfits = 0;
        for (size_t i = 0; i < folder->count; i++) {
            misfits += !mode_follows(&folder->items[i].node, umasks[u]);
        }
        if (misfits < fewest) {
            fewest = misfits;
            best = umasks[u];
        }
    }
    return best;
}

static void format_notes(const struct folder *folder, struct buf *out) {
    uint16_t umask = choose_umask(folder);

    if (umask != USUAL_UMASK) {
        buf_printf(out, "umask %03o%c", umask, '\0');
    }
    for (size_t i = 0; i < folder->count; i++) {
        const struct item *item = &folder->items[i];

        if (item->node.kind == NODE_OMITTED) {
            buf_add_text(out, omission_words[item->node.why]);
        } else if (!mode_follows(&item->node, umask)) {
            buf_printf(out, "%03o", item->node.mode);
        } else {
            continue;
        }
        buf_add_char(out, ' ');
        buf_add(out, item->name);
        buf_add_char(out, '\0');
    }
}

/* Git sorts a folder as if its name ended in a slash. */
static int byte_for_git(const struct item *item, size_t at) {
    if (at < item->name.len) {
        return (unsigned char)item->name.ptr[at];
    }
    return item->node.kind == NODE_FOLDER ? '/' : 0;
}

static int compare_for_git(const void *left, const void *right) {
    const struct item *a = left, *b = right;
    size_t len = MIN(a->name.len, b->name.len);
    int order = memcmp(a->name.ptr, b->name.ptr, len);

    return order != 0 ? order : byte_for_git(a, len) - byte_for_git(b, len);
}

/* Leaves the items that git is to see, under the names that it is to see. */
static void keep_stored(struct folder *folder, struct strv *escaped_names) {
    size_t kept = 0;

    for (size_t i = 0; i < folder->count; i++) {
        struct item item = folder->items[i];

        if (is_escaped(item.name)) {
            strv_push(escaped_names, xasprintf("%.*s~", SPAN_ARG(item.name)));
            item.name = span_of(escaped_names->items[escaped_names->count - 1]);
        }
        if (item.node.kind != NODE_OMITTED) {
            folder->items[kept++] = item;
        }
    }
    folder->count = kept;
}

int folder_write(struct vault *vault, struct folder *folder, struct oid *out, struct err *e) {
    SCOPED(buf) struct buf text = BUF_INIT(SIZE_MAX);
    SCOPED(strv) struct strv escaped_names = {0};

    format_notes(folder, &text);
    keep_stored(folder, &escaped_names);
    if (text.len > 0) {
        struct node notes = {NODE_FILE};
        if (vault_write(vault, buf_span(&text), &notes.id, e) < 0) {
            return e->code;
        }
        folder_add(folder, span_of(NOTES_NAME), notes);
        buf_clear(&text);
    }
    sort_items(folder, compare_for_git);
    for (size_t i = 0; i < folder->count; i++) {
        const struct item *item = &folder->items[i];

        buf_add_text(&text, git_mode_of(&item->node)->text);
        buf_add(&text, item->name);
        buf_add_char(&text, '\0');
        buf_add(&text, oid_span(&item->node.id));
    }
    folder->count = 0;
    return vault_write_object(vault, OBJECT_TREE, buf_span(&text), out, e);
}
