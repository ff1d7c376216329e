#include "snapshot/copy/cargo.h"

#include <inttypes.h>

#include "core/fd.h"
#include "core/mem.h"
#include "fs/scan.h"
#include "git/path.h"
#include "snapshot/copy/repository.h"

/* A path that the host has and no snapshot stores. */
struct extra {
    const char *path;
    struct bulk bulk;
    bool fits;
};

/* Returns a descriptor of its folder. */
static int locate(const char *path, const char **name) {
    SCOPED(mem) char *parent = git_path_parent(path);

    *name = strrchr(path, '/') + 1;
    return git_path_open_folder(parent);
}

int cargo_pack(const struct packer *packer, const char *path, const char *as, struct err *e) {
    const char *name;
    SCOPED(fd) int fd = locate(path, &name);
    struct stat st;

    return fd < 0 || fstatat(fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0
               ? 0
               : pack(packer, fd, name, as, e);
}

struct bulk cargo_measure(const struct packer *packer, const char *path, const char *as) {
    const char *name;
    SCOPED(fd) int fd = locate(path, &name);

    return fd < 0 ? (struct bulk){0} : pack_measure(packer, fd, name, as, CARGO_BUDGET);
}

bool cargo_spend(struct bulk *budget, struct bulk bulk) {
    if (bulk.count > budget->count || bulk.bytes > budget->bytes) {
        return false;
    }
    *budget = (struct bulk){budget->count - bulk.count, budget->bytes - bulk.bytes};
    return true;
}

/* A file that is not as the host has it counts as new, so that what is built from it is rebuilt. */
static int64_t find_time(const struct cargo *cargo, int project_fd, const struct change *change) {
    struct node on_host = change->after;
    struct stat st;

    if (project_fd < 0 ||
        (!oid_equal(&cargo->tree, &cargo->host_tree) &&
         tree_find(cargo->vault, &cargo->host_tree, change->path, &on_host, &(struct err){0}) <
             0) ||
        !node_equal(&on_host, &change->after) ||
        fstatat(project_fd, change->path, &st, AT_SYMLINK_NOFOLLOW) < 0) {
        return PARCEL_NOW;
    }
    return pack_modified_ns(&st);
}

static int give_stored(const struct cargo *cargo, int project_fd, struct parcel_sink sink,
                       struct err *e) {
    static const uint32_t kinds[] = {
        [NODE_FILE] = PARCEL_FILE, [NODE_LINK] = PARCEL_LINK, [NODE_FOLDER] = PARCEL_FOLDER};
    SCOPED(buf) struct buf content = BUF_INIT(SCAN_FILE_MAX);

    for (size_t i = 0; i < cargo->changes->count; i++) {
        const struct change *change = &cargo->changes->items[i];
        const struct node *node = &change->after;
        if (!node_is_stored(node) || veil_holds_back(cargo->veil, change->path)) {
            continue;
        }
        buf_clear(&content);
        if (node->kind != NODE_FOLDER && vault_read(cargo->vault, &node->id, &content, e) < 0) {
            return e->code;
        }
        struct parcel_item item = {kinds[node->kind], change->path, node->mode,
                                   find_time(cargo, project_fd, change), buf_span(&content)};
        if (parcel_give(sink, item, e) < 0) {
            return e->code;
        }
    }
    return 0;
}

int cargo_produce_changes(void *context, struct parcel_sink sink, struct err *e) {
    const struct cargo *cargo = context;

    for (size_t i = cargo->changes->count; i-- > 0;) {
        const struct change *change = &cargo->changes->items[i];
        bool goes = node_is_stored(&change->before) && change->after.kind != NODE_OMITTED &&
                    change->after.kind != change->before.kind &&
                    !veil_holds_back(cargo->veil, change->path);
        if (goes && parcel_give(sink, (struct parcel_item){PARCEL_GONE, change->path}, e) < 0) {
            return e->code;
        }
    }
    return give_stored(cargo, -1, sink, e);
}

/* The history of a repository in there has not been searched for hidden paths. */
static bool is_shown(const void *veil, const char *path) {
    return !veil_matches(veil, path) &&
           !(veil_has_globs(veil) && span_ends(span_of(path), "/.git"));
}

static int compare_weights(const void *a, const void *b) {
    const struct bulk *first = &((const struct extra *)a)->bulk;
    const struct bulk *second = &((const struct extra *)b)->bulk;
    uint64_t entry_bytes = CARGO_BUDGET.bytes / CARGO_BUDGET.count;
    uint64_t weights[] = {first->bytes + first->count * entry_bytes,
                          second->bytes + second->count * entry_bytes};

    return (weights[0] > weights[1]) - (weights[0] < weights[1]);
}

bool cargo_has_folder_for(struct vault *vault, const struct oid *tree, const char *path) {
    const char *slash = strrchr(path, '/');
    SCOPED(mem) char *parent = xmemdup(path, slash ? (size_t)(slash - path) : 0);
    struct node node;

    return !slash || (tree_find(vault, tree, parent, &node, &(struct err){0}) == 0 &&
                      node.kind == NODE_FOLDER);
}

static void tell_left_out(const struct cargo *cargo, const struct extra *extras, size_t count) {
    SCOPED(buf) struct buf names = BUF_INIT(300);

    for (size_t i = count; i-- > 0;) {
        if (!extras[i].fits) {
            buf_printf(&names, "%s%.200s", names.len > 0 ? ", " : "", extras[i].path);
        }
    }
    if (names.len > 0) {
        notify(cargo->notifier, NOTICE_INFO,
               "the copy lacks %s%s: ignored and oversized paths may take %" PRIu64
               " GiB and %" PRIu64 " files together",
               names.ptr, names.overflowed ? " and more" : "", CARGO_BUDGET.bytes >> 30,
               CARGO_BUDGET.count);
    }
}

/* Each goes whole or not at all, and the lightest first: .env must not lose to node_modules. */
static int give_extras(const struct cargo *cargo, struct parcel_sink sink, struct err *e) {
    const struct strv *paths = &cargo->veil->one_way;
    const char *project = vault_project(cargo->vault);
    struct packer packer = {sink, is_shown, cargo->veil};
    SCOPED(mem) struct extra *extras = xcalloc(paths->count + 1, sizeof *extras);
    struct bulk budget = CARGO_BUDGET;
    size_t count = 0;

    for (size_t i = 0; i < paths->count; i++) {
        SCOPED(mem) char *path = git_path_join(project, paths->items[i]);
        if (cancel_check(cargo->cancel, e) < 0) {
            return e->code;
        }
        if (cargo_has_folder_for(cargo->vault, &cargo->tree, paths->items[i])) {
            extras[count++] =
                (struct extra){paths->items[i], cargo_measure(&packer, path, paths->items[i])};
        }
    }
    qsort(extras, count, sizeof *extras, compare_weights);
    for (struct extra *extra = extras; extra < extras + count; extra++) {
        SCOPED(mem) char *path = git_path_join(project, extra->path);
        extra->fits = cargo_spend(&budget, extra->bulk);
        if (extra->fits && cargo_pack(&packer, path, extra->path, e) < 0) {
            return e->code;
        }
    }
    tell_left_out(cargo, extras, count);
    return 0;
}

int cargo_produce_all(void *context, struct parcel_sink sink, struct err *e) {
    const struct cargo *cargo = context;
    SCOPED(fd) int project_fd = git_path_open_folder(vault_project(cargo->vault));

    if (give_stored(cargo, project_fd, sink, e) < 0 || give_extras(cargo, sink, e) < 0) {
        return e->code;
    }
    return repositories_produce(cargo, project_fd, sink, e);
}
