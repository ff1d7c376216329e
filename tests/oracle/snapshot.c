/*
 * Takes and reads snapshots of the project in argv[1], for lab/camera.py and the benchmark. Each
 * line of stdin is a command. Its answer is any number of records, each ended by a NUL, and then a
 * last one that is "ok" or starts with "error".
 */
#include <unistd.h>

#include "core/mem.h"
#include "snapshot/vault/camera.h"

struct rig {
    struct vault *vault;
    struct camera *camera;
    struct exclusions exclusions;
    struct oid ids[8]; /* those among the command's words */
    size_t id_count;
    struct strv words;
};

static void put_id(const struct oid *id) {
    char text[OID_TEXT_SIZE];

    oid_format(id, text);
    fputs(text, stdout);
}

static void put_node(const struct node *node) {
    static const char *const kinds[] = {"absent", "file", "link", "folder"};
    static const char *const whys[] = {"ignored", "excluded", "large", "special", "unreadable"};

    printf("%s %o ", node->kind == NODE_OMITTED ? whys[node->why] : kinds[node->kind], node->mode);
    put_id(&node->id);
    putchar('\0');
}

/* take TRACKED...: the tree, then what is left out. */
static int take(struct rig *rig, struct err *e) {
    SCOPED(shot) struct shot shot = {0};

    if (camera_take(rig->camera, rig->ids, rig->id_count, NULL, &shot, e) < 0) {
        return e->code;
    }
    put_id(&shot.tree);
    putchar('\0');
    for (size_t i = 0; i < shot.left_out.count; i++) {
        printf("./%s%c", shot.left_out.items[i], '\0');
    }
    return 0;
}

/* compare [FROM] TO: a path and two nodes for each change. */
static int compare(struct rig *rig, struct err *e) {
    SCOPED(changes) struct changes changes = {0};
    struct oid from = rig->ids[0];

    if ((rig->id_count == 1 && tree_empty(rig->vault, &from, e) < 0) ||
        tree_compare(rig->vault, &from, &rig->ids[rig->id_count - 1], &changes, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < changes.count; i++) {
        printf("./%s%c", changes.items[i].path, '\0');
        put_node(&changes.items[i].before);
        put_node(&changes.items[i].after);
    }
    return 0;
}

/* replay FROM TO: what FROM becomes when the changes are made to it, last first. */
static int replay(struct rig *rig, struct err *e) {
    SCOPED(changes) struct changes changes = {0};
    SCOPED(changes) struct changes reversed = {0};
    struct oid tree;

    if (tree_compare(rig->vault, &rig->ids[0], &rig->ids[1], &changes, e) < 0) {
        return e->code;
    }
    for (size_t i = changes.count; i-- > 0;) {
        changes_add(&reversed, changes.items[i].path, changes.items[i].before,
                    changes.items[i].after);
    }
    if (tree_edit(rig->vault, &rig->ids[0], &reversed, &tree, e) < 0) {
        return e->code;
    }
    put_id(&tree);
    putchar('\0');
    return vault_flush(rig->vault, e);
}

/* read BLOB: its size. */
static int read_blob(struct rig *rig, struct err *e) {
    SCOPED(buf) struct buf content = BUF_INIT(SCAN_FILE_MAX);

    int r = vault_read(rig->vault, &rig->ids[0], &content, e);
    printf("%zu%c", content.len, '\0');
    return r;
}

static int find_kept(void *context, struct oid **ids, size_t *count, struct err *e) {
    const struct rig *rig = context;

    (void)e;
    *ids = (struct oid *)xmemdup(rig->ids, sizeof rig->ids);
    *count = rig->id_count;
    return 0;
}

/* collect KEPT...: the bytes that it freed. */
static int collect(struct rig *rig, struct err *e) {
    uint64_t freed_bytes = 0;

    int r = vault_collect(rig->vault, find_kept, rig, &freed_bytes, e);
    printf("%llu%c", (unsigned long long)freed_bytes, '\0');
    return r;
}

/* limits FILE_BYTES COUNT BYTES */
static int set_limits(struct rig *rig, struct err *e) {
    uint64_t numbers[3];

    for (size_t i = 0; i < COUNT(numbers); i++) {
        if (i + 1 >= rig->words.count ||
            !span_number(span_of(rig->words.items[i + 1]), 10, &numbers[i])) {
            return err_set(e, -EINVAL, "three numbers");
        }
    }
    camera_set_limits(rig->camera, (struct scan_limits){numbers[0], numbers[1], numbers[2]});
    return 0;
}

/* exclude GLOB PATH */
static int exclude(struct rig *rig, struct err *e) {
    if (rig->words.count != 3) {
        return err_set(e, -EINVAL, "a glob and a path");
    }
    strv_add(&rig->exclusions.globs, rig->words.items[1]);
    strv_add(&rig->exclusions.paths, rig->words.items[2]);
    return 0;
}

static int obey(struct rig *rig, struct span line, struct err *e) {
    static const struct {
        const char *name;
        int (*run)(struct rig *rig, struct err *e);
    } commands[] = {
        {"take", take},       {"compare", compare},   {"replay", replay},   {"read", read_blob},
        {"collect", collect}, {"limits", set_limits}, {"exclude", exclude},
    };

    strv_drop(&rig->words);
    rig->id_count = 0;
    for (struct span word; span_split(&line, ' ', &word) && rig->id_count < COUNT(rig->ids);) {
        strv_push(&rig->words, xmemdup(word.ptr, word.len));
        rig->id_count += oid_parse(word, &rig->ids[rig->id_count]);
    }
    for (size_t i = 0; rig->words.count > 0 && i < COUNT(commands); i++) {
        if (strcmp(rig->words.items[0], commands[i].name) == 0) {
            return commands[i].run(rig, e);
        }
    }
    return err_set(e, -EINVAL, "no such command");
}

static int answer(int r, const struct err *e) {
    printf("%s%s%c", r < 0 ? "error " : "ok", r < 0 ? e->msg : "", '\0');
    fflush(stdout);
    return r;
}

int main(int argc, char **argv) {
    struct rig rig = {0};
    struct err e = {.msg = "usage: snapshot PROJECT"};
    char line[1024];

    int r = argc == 2 ? vault_open(argv[1], VAULT_CREATE, &rig.vault, &e) : -EINVAL;
    rig.camera = camera_new(rig.vault, &rig.exclusions);
    r = answer(r, &e);
    while (r == 0 && fgets(line, sizeof line, stdin)) {
        answer(obey(&rig, span_trim(span_of(line)), &e), &e);
    }
    strv_drop(&rig.words);
    camera_drop(&rig.camera);
    exclusions_drop(&rig.exclusions);
    vault_drop(&rig.vault);
    return r < 0;
}
