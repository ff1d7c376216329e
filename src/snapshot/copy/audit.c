#include "snapshot/copy/audit.h"

#include <unistd.h>

#include "core/mem.h"
#include "fs/walk.h"
#include "git/config.h"
#include "git/path.h"
#include "snapshot/libgit2.h"
#include "snapshot/vault/object.h"

/* Each tree counts once for every path that it has had. */
#define MARKS_MAX ((size_t)4 * AUDIT_OBJECTS_MAX)
#define OBJECT_BYTES_MAX (64 * MIB)

struct audit {
    struct oid_map named; /* commits and tags, and all that they and the index lead to */
    struct strv packs;    /* those that hold nothing else, without their endings */
};

struct search {
    const struct veil *veil;
    const struct cancel *cancel;
    struct audit *audit;
    git_odb *objects;
    struct oid_map visited; /* a tree's id, mixed with its path */
    struct oid *ids;
    size_t count;
    struct buf path;
};

/* Returns whether it is new. */
static bool mark(struct oid_map *marks, const struct oid *id) {
    size_t count = marks->count;

    oid_map_set(marks, id, 1);
    return marks->count > count;
}

static struct oid oid_from(const void *bytes) {
    struct oid id;

    memcpy(id.bytes, bytes, OID_SIZE);
    return id;
}

static int unreadable(const char *part, struct err *e) {
    return err_set(e, -EIO, "its %s cannot be searched for hidden paths", part);
}

static int too_large(struct err *e) {
    return err_set(e, -EFBIG, "its history is too long to be searched for hidden paths");
}

static int revealed(const struct search *search, const char *part, struct err *e) {
    return err_set(e, -EPERM, "its %s has the hidden %s", part, buf_text(&search->path));
}

static void object_drop(git_odb_object **object) {
    libgit2.git_odb_object_free(*object);
}

static git_object_t type_of(const struct search *search, const git_oid *id, size_t *size) {
    git_object_t type;

    return libgit2.git_odb_read_header(size, &type, search->objects, id) < 0 ? GIT_OBJECT_INVALID
                                                                             : type;
}

static git_oid convert(const struct oid *id) {
    git_oid theirs = {0};

    memcpy(theirs.id, id->bytes, OID_SIZE);
    return theirs;
}

/* `out` points into the object. */
static int read_object(const struct search *search, const struct oid *id, git_odb_object **object,
                       struct span *out, struct err *e) {
    git_oid theirs = convert(id);
    size_t size;

    if (type_of(search, &theirs, &size) == GIT_OBJECT_INVALID || size > OBJECT_BYTES_MAX ||
        libgit2.git_odb_read(object, search->objects, &theirs) < 0) {
        return unreadable("history", e);
    }
    *out =
        (struct span){libgit2.git_odb_object_data(*object), libgit2.git_odb_object_size(*object)};
    return 0;
}

static bool is_first_visit(struct search *search, const struct oid *tree) {
    uint64_t place = span_fnv1a(buf_span(&search->path));
    struct oid mixed = *tree;

    for (size_t i = 0; i < sizeof place; i++) {
        mixed.bytes[i] ^= (uint8_t)(place >> 8 * i);
    }
    return mark(&search->visited, &mixed);
}

/* The search's path is the tree's, with a slash. An entry is "MODE NAME", a NUL and an id. */
static int search_tree(struct search *search, const struct oid *id, int depth, struct err *e) {
    SCOPED(object) git_odb_object *object = NULL;
    size_t prefix_len = search->path.len;
    struct span rest = span_of(""), mode, name;

    if (!is_first_visit(search, id)) {
        return 0;
    }
    if (MAX(search->visited.count, search->audit->named.count) > MARKS_MAX ||
        depth > WALK_DEPTH_MAX) {
        return too_large(e);
    }
    mark(&search->audit->named, id);
    int r = read_object(search, id, &object, &rest, e);
    while (r == 0 && span_split(&rest, ' ', &mode)) {
        if (!span_split(&rest, '\0', &name) || rest.len < OID_SIZE ||
            !buf_add(&search->path, name)) {
            return unreadable("history", e);
        }
        struct oid entry = oid_from(span_shift(&rest, OID_SIZE).ptr);
        if (veil_matches_glob(search->veil, search->path.ptr)) {
            return revealed(search, "history", e);
        }
        mark(&search->audit->named, &entry);
        buf_add_char(&search->path, '/');
        r = span_ends(mode, "40000") ? search_tree(search, &entry, depth + 1, e) : 0;
        buf_truncate(&search->path, prefix_len);
    }
    return r;
}

static int search_object(struct search *search, const struct oid *id, struct err *e) {
    SCOPED(object) git_odb_object *object = NULL;
    git_oid theirs = convert(id);
    git_object_t type = type_of(search, &theirs, &(size_t){0});
    struct span text = span_of("");
    struct oid target;

    if (type == GIT_OBJECT_BLOB || type == GIT_OBJECT_TREE) {
        return 0;
    }
    mark(&search->audit->named, id);
    if (read_object(search, id, &object, &text, e) < 0) {
        return e->code;
    }
    if (!span_skip(&text, type == GIT_OBJECT_TAG ? "object " : "tree ") ||
        !oid_parse(span_shift(&text, OID_TEXT_SIZE - 1), &target)) {
        return unreadable("history", e);
    }
    mark(&search->audit->named, &target);
    return type == GIT_OBJECT_COMMIT || span_starts(text, "\ntype tree\n")
               ? search_tree(search, &target, 0, e)
               : 0;
}

static int list_object(const git_oid *id, void *context) {
    struct search *search = context;

    search->ids = xgrow(search->ids, search->count, sizeof *search->ids);
    search->ids[search->count++] = oid_from(id->id);
    return search->count > AUDIT_OBJECTS_MAX;
}

/* libgit2 would pass over the objects of another hash function without a word. */
static bool has_other_hash(const char *common) {
    SCOPED(mem) char *path = git_path_join(common, "config");
    SCOPED(buf) struct buf text = BUF_INIT(GIT_CONFIG_MAX);

    git_path_read(path, &text);
    return strcasestr(buf_text(&text), "objectformat") != NULL;
}

static int search_objects(struct search *search, const char *common, struct err *e) {
    SCOPED(mem) char *folder = git_path_join(common, "objects");

    int r = has_other_hash(common) ? -1 : libgit2.git_odb_open(&search->objects, folder);
    if (r < 0 || libgit2.git_odb_foreach(search->objects, list_object, search) != 0) {
        return search->count > AUDIT_OBJECTS_MAX ? too_large(e) : unreadable("history", e);
    }
    for (size_t i = 0; i < search->count; i++) {
        if ((i % 256 == 0 && cancel_check(search->cancel, e) < 0) ||
            search_object(search, &search->ids[i], e) < 0) {
            return e->code;
        }
    }
    return 0;
}

static bool is_named(const struct audit *audit, const struct oid *id) {
    return oid_map_get(&audit->named, id) != 0;
}

static int stop_at_unnamed(const git_oid *theirs, void *audit) {
    struct oid id = oid_from(theirs->id);

    return !is_named(audit, &id);
}

static bool holds_only_named(struct audit *audit, const char *index) {
    git_odb_backend *pack;

    if (libgit2.git_odb_backend_one_pack(&pack, index) < 0) {
        return false;
    }
    int r = pack->foreach(pack, stop_at_unnamed, audit);
    pack->free(pack);
    return r == 0;
}

static int list_pack(const struct walk_entry *entry, void *stems) {
    size_t len = strcspn(entry->name, ".");

    if (strcmp(entry->name + len, ".idx") == 0) {
        strv_push(stems, xmemdup(entry->name, len));
    }
    return WALK_SKIP;
}

/* A cruft pack, which has a list of times, holds nothing that git needs and can stay behind. But
 * `git gc` packs what is staged along with the history, and that stays there when it is unstaged.
 */
static int search_packs(struct search *search, const char *common, struct err *e) {
    SCOPED(mem) char *folder = git_path_join(common, "objects/pack");
    SCOPED(strv) struct strv stems = {0};

    walk(folder, 0, list_pack, &stems, &(struct err){0});
    for (size_t i = 0; i < stems.count; i++) {
        SCOPED(mem) char *times = xasprintf("%s/%s.mtimes", folder, stems.items[i]);
        SCOPED(mem) char *index = xasprintf("%s/%s.idx", folder, stems.items[i]);
        if (access(times, F_OK) == 0) {
            continue;
        }
        if (!holds_only_named(search->audit, index)) {
            return err_set(e, -EPERM,
                           "it has packed files that are in no commit, and may be hidden ones; "
                           "`git gc` sets them apart");
        }
        strv_add(&search->audit->packs, stems.items[i]);
    }
    return 0;
}

static void index_drop(git_index **index) {
    libgit2.git_index_free(*index);
}

static int search_index(struct search *search, const char *folder, struct err *e) {
    SCOPED(mem) char *path = git_path_join(folder, "index");
    SCOPED(index) git_index *index = NULL;
    size_t prefix_len = search->path.len;

    if (libgit2.git_index_open(&index, path) < 0) {
        return unreadable("index", e);
    }
    for (size_t i = 0; i < libgit2.git_index_entrycount(index); i++) {
        const git_index_entry *entry = libgit2.git_index_get_byindex(index, i);
        struct oid id = oid_from(entry->id.id);
        if (!buf_add_text(&search->path, entry->path) ||
            veil_hides(search->veil, search->path.ptr)) {
            return revealed(search, "index", e);
        }
        mark(&search->audit->named, &id);
        buf_truncate(&search->path, prefix_len);
    }
    return 0;
}

static void search_drop(struct search *search) {
    audit_drop(&search->audit);
    libgit2.git_odb_free(search->objects);
    oid_map_drop(&search->visited);
    free(search->ids);
    buf_drop(&search->path);
}

int audit_repository(const struct veil *veil, const char *prefix, const char *folder,
                     const char *common, const struct cancel *cancel, struct audit **out,
                     struct err *e) {
    if (libgit2_load(e) < 0) {
        return e->code;
    }
    SCOPED(search)
    struct search search = {veil, cancel, xcalloc(1, sizeof **out), .path = BUF_INIT(MIB)};
    buf_add_text(&search.path, prefix);
    if (search_index(&search, folder, e) < 0 || search_objects(&search, common, e) < 0 ||
        search_packs(&search, common, e) < 0) {
        return e->code;
    }
    *out = mem_take(&search.audit);
    return 0;
}

void audit_drop(struct audit **audit) {
    if (*audit) {
        oid_map_drop(&(*audit)->named);
        strv_drop(&(*audit)->packs);
        free(mem_take(audit));
    }
}

static bool is_named_loose(const struct audit *audit, struct span loose) {
    SCOPED(mem) char *text = xasprintf("%.2s%s", loose.ptr, loose.ptr + strlen("xx/"));
    struct oid id;

    return oid_parse(span_of(text), &id) && is_named(audit, &id);
}

bool audit_vouches_for(const struct audit *audit, const char *path) {
    static const char *const unsearched[] = {"lost-found", "worktrees", "lfs"};
    struct span rest = span_of(path);

    for (size_t i = 0; i < COUNT(unsearched); i++) {
        if (span_starts(rest, unsearched[i])) {
            return false;
        }
    }
    if (!span_skip(&rest, "objects/") || !strchr(rest.ptr, '/') || span_starts(rest, "info/")) {
        return !span_starts(rest, "tmp_");
    }
    if (span_skip(&rest, "pack/")) {
        SCOPED(mem) char *stem = xmemdup(rest.ptr, strcspn(rest.ptr, "."));
        return strv_has(&audit->packs, stem);
    }
    return rest.len > strlen("xx/") && is_named_loose(audit, rest);
}
