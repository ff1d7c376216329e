#include "snapshot/copy/repository.h"

#include <inttypes.h>

#include "core/fd.h"
#include "core/mem.h"
#include "git/config.h"
#include "git/path.h"
#include "git/worktree.h"
#include "snapshot/copy/audit.h"

#define COMMON "common"
#define REFS_MAX (64 * MIB)

struct shipment {
    const struct cargo *cargo;
    struct parcel_sink sink;
    struct bulk budget;
    struct strv module_folders; /* where the repositories so far keep their submodules */
};

struct repository {
    const struct veil *veil;
    const char *project;
    const char *prefix; /* its work tree in the project: "", or a path and a slash */
    char *as;           /* its place in the copy */
    char *folder;       /* on the host */
    char *common;       /* what a linked worktree shares with others; or the same */
    bool is_moved;
    struct audit *audit; /* if anything is hidden */
};

/* Of a linked worktree's shared folder, which may hold other work trees too. */
static const char *const shared_parts[] = {"HEAD", "config",   "hooks",   "info",
                                           "lfs",  "logs",     "objects", "packed-refs",
                                           "refs", "reftable", "shallow"};

static void repository_drop(struct repository *repository) {
    free(repository->as);
    free(repository->folder);
    free(repository->common);
    audit_drop(&repository->audit);
}

static bool is_linked(const struct repository *repository) {
    return strcmp(repository->common, repository->folder) != 0;
}

/* A pattern may name a file of a repository as if that lay in its work tree, or where it does. */
static bool is_hidden(const struct repository *repository, const char *part) {
    const char *in_project = path_within(repository->folder, repository->project);
    SCOPED(mem) char *usual = xasprintf("%s/%s", repository->as, part);
    SCOPED(mem) char *actual = in_project ? xasprintf("%s/%s", in_project, part) : NULL;

    return veil_matches(repository->veil, usual) ||
           (repository->is_moved && actual && veil_hides(repository->veil, actual + 1));
}

/* A lock would never be released. Submodules go to their own work trees. */
static bool is_wanted(const void *context, const char *path) {
    const struct repository *repository = context;
    struct span part = span_after(span_of(path), strlen(repository->as) + 1);

    span_skip(&part, is_linked(repository) ? COMMON "/" : "");
    if (span_ends(part, ".lock") || span_is(part, "modules") || span_is(part, "commondir") ||
        is_hidden(repository, part.ptr)) {
        return false;
    }
    return !repository->audit || audit_vouches_for(repository->audit, part.ptr);
}

/* Lists a path on the host and its place in the copy, in turns. */
static void list_parts(const struct repository *repository, struct strv *out) {
    strv_add(out, repository->folder);
    strv_add(out, repository->as);
    for (size_t i = 0; is_linked(repository) && i < COUNT(shared_parts); i++) {
        strv_push(out, git_path_join(repository->common, shared_parts[i]));
        strv_push(out, xasprintf("%s/" COMMON "/%s", repository->as, shared_parts[i]));
    }
}

static int give_file(struct parcel_sink sink, const char *path, struct span text, struct err *e) {
    return parcel_give(sink, (struct parcel_item){PARCEL_FILE, path, 0644, PARCEL_NOW, text}, e);
}

/* A moved one names its shared folder, or its work tree, by a path that now leads nowhere. */
static int mend_paths(const struct repository *repository, struct parcel_sink sink, struct err *e) {
    SCOPED(mem) char *source = git_path_join(repository->folder, "config");
    SCOPED(mem)
    char *as = xasprintf("%s/%s", repository->as, is_linked(repository) ? "commondir" : "config");
    SCOPED(buf) struct buf text = BUF_INIT(GIT_CONFIG_MAX);
    SCOPED(git_config) struct git_config config = {0};
    SCOPED(git_config) struct git_config mended = {0};

    if (is_linked(repository)) {
        return give_file(sink, as, span_of(COMMON "\n"), e);
    }
    if (!repository->is_moved || !is_wanted(repository, as) || !git_path_read(source, &text)) {
        return 0;
    }
    git_config_parse(buf_span(&text), &config);
    for (size_t i = 0; i < config.count; i++) {
        if (strcmp(config.items[i].key, "core.worktree") != 0) {
            git_config_add(&mended, config.items[i].key, config.items[i].value);
        }
    }
    buf_clear(&text);
    git_config_write(&mended, &text);
    return give_file(sink, as, buf_span(&text), e);
}

static int gather_text(void *text, const struct parcel_item *item, struct err *e) {
    (void)e;
    buf_add(text, item->bytes);
    buf_add_text(text, item->goes_on ? "" : "\n");
    return 0;
}

static int note_start(const struct repository *repository, struct parcel_sink sink, struct err *e) {
    const char *sources[][2] = {{repository->folder, "HEAD"},
                                {repository->common, "packed-refs"},
                                {repository->common, "refs"}};
    SCOPED(buf) struct buf text = BUF_INIT(REFS_MAX);
    SCOPED(buf) struct buf ids = BUF_INIT(2 * REFS_MAX);

    for (size_t i = 0; i < COUNT(sources); i++) {
        SCOPED(mem) char *path = git_path_join(sources[i][0], sources[i][1]);
        if (cargo_pack(&(struct packer){{gather_text, &text}}, path, "", e) < 0) {
            return e->code;
        }
    }
    for (struct span rest = buf_span(&text), line; span_split(&rest, '\n', &line);) {
        size_t len = strspn(line.ptr, "0123456789abcdef");
        if (len == 40 || len == 64) {
            buf_printf(&ids, "^%.*s\n", (int)len, line.ptr);
        }
    }
    return give_file(sink, REPOSITORY_START, buf_span(&ids), e);
}

/* Returns 1 if it may go, or 0 with the reason in `e`. */
static int clear(struct shipment *shipment, struct repository *repository, const struct strv *parts,
                 struct err *e) {
    struct packer packer = {shipment->sink, is_wanted, repository};
    struct bulk all = {0};

    if (veil_has_globs(repository->veil) &&
        audit_repository(repository->veil, repository->prefix, repository->folder,
                         repository->common, shipment->cargo->cancel, &repository->audit, e) < 0) {
        return cancel_is_cause(e->code) ? e->code : 0;
    }
    for (size_t i = 0; i < parts->count; i += 2) {
        struct bulk bulk = cargo_measure(&packer, parts->items[i], parts->items[i + 1]);
        all = (struct bulk){all.count + bulk.count, all.bytes + bulk.bytes};
    }
    if (cargo_spend(&shipment->budget, all)) {
        return 1;
    }
    err_set(e, -EFBIG, "repositories may take %" PRIu64 " GiB and %" PRIu64 " files together",
            CARGO_BUDGET.bytes >> 30, CARGO_BUDGET.count);
    return 0;
}

static int ship(struct shipment *shipment, struct repository *repository, struct err *e) {
    struct packer packer = {shipment->sink, is_wanted, repository};
    SCOPED(strv) struct strv parts = {0};

    list_parts(repository, &parts);
    int r = clear(shipment, repository, &parts, e);
    if (r == 0) {
        notify(shipment->cargo->notifier, NOTICE_INFO,
               "the copy lacks %s, so git will not work there: %s", repository->as, e->msg);
    }
    if (r <= 0) {
        return r;
    }
    for (size_t i = 0; i < parts.count; i += 2) {
        if (cargo_pack(&packer, parts.items[i], parts.items[i + 1], e) < 0) {
            return e->code;
        }
    }
    if (mend_paths(repository, shipment->sink, e) < 0) {
        return e->code;
    }
    return *repository->prefix ? 0 : note_start(repository, shipment->sink, e);
}

/* The folder that a .git file names, if that can be believed; or NULL. */
static char *follow_pointer(const struct shipment *shipment, const char *prefix) {
    const char *project = vault_project(shipment->cargo->vault);
    SCOPED(mem) char *work_tree = git_path_join(project, prefix);
    SCOPED(mem) char *file = git_path_join(work_tree, ".git");
    SCOPED(mem) char *pointer = git_pointer_read(file, "gitdir: ");
    SCOPED(mem) char *folder = pointer ? git_path_join(work_tree, pointer) : NULL;

    if (!*prefix) {
        return git_worktree_folder(project);
    }
    for (size_t i = 0; folder && i < shipment->module_folders.count; i++) {
        if (path_within(folder, shipment->module_folders.items[i])) {
            return mem_take(&folder);
        }
    }
    return NULL;
}

static int ship_from(struct shipment *shipment, int project_fd, const char *prefix, struct err *e) {
    const struct veil *veil = shipment->cargo->veil;
    const char *project = vault_project(shipment->cargo->vault);
    SCOPED(repository)
    struct repository repository = {veil, project, prefix, xasprintf("%s.git", prefix)};
    struct stat st;

    if (fstatat(project_fd, repository.as, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
        veil_holds_back(veil, repository.as)) {
        return 0;
    }
    SCOPED(mem) char *path = git_path_join(project, repository.as);
    repository.is_moved = !S_ISDIR(st.st_mode);
    repository.folder = repository.is_moved ? follow_pointer(shipment, prefix) : xstrdup(path);
    if (!repository.folder) {
        return cargo_pack(&(struct packer){shipment->sink}, path, repository.as, e);
    }
    repository.common =
        git_path_join(repository.folder, repository.is_moved && !*prefix ? "../.." : ".");
    strv_push(&shipment->module_folders, git_path_join(repository.folder, "modules"));
    return ship(shipment, &repository, e);
}

int repositories_produce(const struct cargo *cargo, int project_fd, struct parcel_sink sink,
                         struct err *e) {
    struct shipment shipment = {cargo, sink, CARGO_BUDGET};

    int r = ship_from(&shipment, project_fd, "", e);
    for (size_t i = 0; r == 0 && i < cargo->changes->count; i++) {
        const struct change *change = &cargo->changes->items[i];
        if (change->after.kind == NODE_FOLDER) {
            SCOPED(mem) char *prefix = xasprintf("%s/", change->path);
            r = ship_from(&shipment, project_fd, prefix, e);
        }
    }
    strv_drop(&shipment.module_folders);
    return r;
}
