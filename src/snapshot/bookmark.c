#include "snapshot/bookmark.h"

#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "workspace/workspace.h"

#define HEADING "hutch bookmark 1\n"

static char *path_of(const struct vault *vault, const char *name) {
    return xasprintf("%s/bookmarks/%s", vault_folder(vault), name);
}

bool bookmark_read(const struct vault *vault, const char *name, struct oid *out) {
    SCOPED(mem) char *path = path_of(vault, name);
    SCOPED(buf) struct buf text = BUF_INIT(KIB);
    struct err ignored;

    if (file_read(AT_FDCWD, path, &text, &ignored) < 0) {
        return false;
    }
    struct span rest = buf_span(&text);
    return span_skip(&rest, HEADING) && oid_parse(span_trim(rest), out);
}

/* It is always of one length, and so is overwritten in place by one small write. */
int bookmark_write(const struct vault *vault, const char *name, const struct oid *tree,
                   struct err *e) {
    SCOPED(mem) char *path = path_of(vault, name);
    char id[OID_TEXT_SIZE];

    oid_format(tree, id);
    SCOPED(mem) char *text = xasprintf(HEADING "%s\n", id);
    return file_make_parents(path, 0700, e) < 0
               ? e->code
               : file_write(AT_FDCWD, path, O_CREAT, span_of(text), e);
}

static bool is_orphan(const struct vault *vault, const char *name) {
    SCOPED(workspace) struct workspace workspace = {0};

    return workspace_find(vault_project(vault), name, &workspace, &(struct err){0}) == 0 &&
           !workspace.exists;
}

void bookmark_sweep(const struct vault *vault, struct strv *names) {
    SCOPED(mem) char *folder = path_of(vault, "");
    SCOPED(dir) DIR *dir = opendir(folder);

    for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
        if (!is_orphan(vault, entry->d_name) || unlinkat(dirfd(dir), entry->d_name, 0) < 0) {
            strv_add(names, entry->d_name);
        }
    }
}
