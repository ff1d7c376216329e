#include "core/fd.h"
#include "core/mem.h"
#include "snapshot/vault/folder.h"
#include "snapshot/vault/vault_private.h"

/* What lies beneath a damaged tree is out of reach already, and must not stop the rest. */
static int mark_tree(struct vault *vault, const struct oid *id, struct oid_map *kept,
                     struct err *e) {
    SCOPED(folder) struct folder folder = {0};

    if (oid_map_get(kept, id)) {
        return 0;
    }
    oid_map_set(kept, id, 1);
    if (folder_read(vault, id, &folder, e) < 0) {
        return e->code == -EBADMSG ? 0 : e->code;
    }
    if (folder.notes) {
        oid_map_set(kept, &folder.notes_id, 1);
    }
    for (size_t i = 0; i < folder.count; i++) {
        const struct node *node = &folder.items[i].node;

        if (node->kind == NODE_FILE || node->kind == NODE_LINK) {
            oid_map_set(kept, &node->id, 1);
        } else if (node->kind == NODE_FOLDER && mark_tree(vault, &node->id, kept, e) < 0) {
            return e->code;
        }
    }
    return 0;
}

static int keep_only(struct vault *vault, const struct oid *ids, size_t count,
                     uint64_t *freed_bytes, struct err *e) {
    SCOPED(oid_map) struct oid_map kept = {0};
    uint64_t before = packs_bytes(&vault->packs);

    for (size_t i = 0; i < count; i++) {
        if (mark_tree(vault, &ids[i], &kept, e) < 0) {
            return e->code;
        }
    }
    int r = packs_keep_only(&vault->packs, &kept);
    uint64_t after = packs_bytes(&vault->packs);

    *freed_bytes += before - MIN(before, after);
    return r < 0 ? vault_fail(vault, r, e) : 0;
}

int vault_collect(struct vault *vault,
                  int (*find_kept)(void *context, struct oid **ids, size_t *count, struct err *e),
                  void *context, uint64_t *freed_bytes, struct err *e) {
    SCOPED(mem) struct oid *ids = NULL;
    size_t count = 0;

    int r = vault_lock(vault, F_WRLCK);
    if (r == -EAGAIN || r == -EACCES) {
        return err_set(e, -EBUSY, "the snapshots of %s are in use", vault->project);
    }
    if (r < 0) {
        return vault_fail(vault, r, e);
    }
    if ((r = find_kept(context, &ids, &count, e)) >= 0 && (r = vault_flush(vault, e)) == 0) {
        r = count > 0 ? keep_only(vault, ids, count, freed_bytes, e)
                      : vault_remove(vault, freed_bytes, e);
    }
    vault_lock(vault, F_RDLCK);
    return r;
}
