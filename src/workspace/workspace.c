#include "workspace/workspace.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/paths.h"
#include "config/option.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "core/removal.h"
#include "runtime/runtime.h"
#include "workspace/door.h"
#include "workspace/post.h"

#define RECORD_FILE "/record"
#define KEPT_FOLDER "/kept"

void workspace_drop(struct workspace *workspace) {
    free(workspace->name);
    free(workspace->project);
    free(workspace->folder);
    free(workspace->kept);
    record_drop(&workspace->record);
}

/* The end of a folder's name. The record settles whose a workspace really is. */
static char *suffix_for(const char *project) {
    return xasprintf("-%016" PRIx64, span_fnv1a(span_of(project)));
}

static struct workspace locate(const char *project, const char *name) {
    SCOPED(mem) char *all = paths_workspaces();
    SCOPED(mem) char *suffix = suffix_for(project);
    char *folder = xasprintf("%s/%s%s", all, name, suffix);

    return (struct workspace){xstrdup(name), xstrdup(project), folder,
                              xasprintf("%s" KEPT_FOLDER, folder)};
}

static int read_record(const char *folder, struct record *out, struct err *e) {
    SCOPED(mem) char *path = xasprintf("%s" RECORD_FILE, folder);
    SCOPED(buf) struct buf text = BUF_INIT(RECORD_MAX);

    int r = file_read(AT_FDCWD, path, &text, e);
    if (r < 0) {
        return r;
    }
    return record_parse(buf_span(&text), out, e) < 0 ? err_wrap(e, "%s", path) : 0;
}

static int refresh(struct workspace *workspace, struct err *e) {
    const char *name = workspace->name;

    record_drop(&workspace->record);
    int r = read_record(workspace->folder, &workspace->record, e);
    workspace->exists = r != -ENOENT;
    if (r == RECORD_TOO_NEW) {
        return err_set(e, r, "a later hutch made the workspace %s. %s. Update hutch", name, e->msg);
    }
    if (r == RECORD_DAMAGED) {
        return err_set(
            e, r, "the workspace %s is damaged. %s. Remove it with: hutch sandbox stop %s --rm",
            name, e->msg, name);
    }
    if (r == 0 && strcmp(workspace->record.project, workspace->project) != 0) {
        return err_set(e, -EEXIST, "%s belongs to another project; choose another name",
                       workspace->folder);
    }
    return r == -ENOENT ? 0 : r;
}

int workspace_find(const char *project, const char *name, struct workspace *out, struct err *e) {
    if (option_check_workspace(name, e) < 0) {
        return err_set(e, e->code, "a workspace's name %s", e->msg);
    }
    *out = locate(project, name);
    return refresh(out, e);
}

bool workspace_is_running(const struct workspace *workspace) {
    SCOPED(mem) char *address = post_find_keeper(workspace->folder);

    return address != NULL;
}

bool workspace_is_orphan(const struct workspace *workspace) {
    struct stat st;

    return stat(workspace->project, &st) < 0 ? errno == ENOENT || errno == ENOTDIR
                                             : !S_ISDIR(st.st_mode);
}

static int discard_kept(const char *folder, struct err *e) {
    SCOPED(mem) char *kept = xasprintf("%s" KEPT_FOLDER, folder);

    if (access(kept, F_OK) < 0 && errno == ENOENT) {
        return 0;
    }
    return runtime_discard(kept, e) < 0 ? e->code : remove_tree(AT_FDCWD, kept, NULL, e);
}

int workspace_clear(const struct workspace *workspace, const struct cancel *cancel, struct err *e) {
    if (post_vacate(workspace->folder, cancel, e) < 0 || discard_kept(workspace->folder, e) < 0) {
        return e->code;
    }
    return mkdir(workspace->kept, 0700) < 0 ? err_sys(e, "make the folder %s", workspace->kept) : 0;
}

int workspace_commit(struct workspace *workspace, struct record record, struct err *e) {
    SCOPED(mem) char *path = xasprintf("%s" RECORD_FILE, workspace->folder);
    SCOPED(buf) struct buf text = BUF_INIT(RECORD_MAX);

    record.name = workspace->name;
    record.project = workspace->project;
    record.created_s = (uint64_t)time(NULL);
    if (!record_write(&record, &text)) {
        return err_set(e, -E2BIG, "the workspace's options take more than %zu KiB", text.max / KIB);
    }
    return file_replace(path, buf_span(&text), e) < 0 ? e->code : refresh(workspace, e);
}

/* Once the door is gone, another client may make a new one, and the folder is then theirs. */
static int remove_folder(const char *folder, struct err *e) {
    SCOPED(dir) DIR *dir = opendir(folder);

    for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
        if (strcmp(entry->d_name, DOOR_NAME) != 0 &&
            remove_tree(dirfd(dir), entry->d_name, NULL, e) < 0) {
            return e->code;
        }
    }
    if (dir) {
        unlinkat(dirfd(dir), DOOR_NAME, 0);
    }
    rmdir(folder);
    return 0;
}

void workspace_tidy(const char *folder) {
    SCOPED(mem) char *record = xasprintf("%s" RECORD_FILE, folder);
    struct err ignored;

    if (access(record, F_OK) == 0) {
        return;
    }
    SCOPED(fd) int door = door_try(folder);
    SCOPED(mem) char *keeper = post_find_keeper(folder);
    if (door >= 0 && !keeper && access(record, F_OK) < 0 && errno == ENOENT &&
        discard_kept(folder, &ignored) == 0) {
        remove_folder(folder, &ignored);
    }
}

int workspace_stop(const struct workspace *workspace, const struct notifier *notifier,
                   const struct cancel *cancel, struct err *e) {
    SCOPED(fd) int door = door_enter(workspace->folder, notifier, cancel, e);

    if (door < 0 || post_vacate(workspace->folder, cancel, e) < 0) {
        return err_wrap(e, "cannot stop the workspace %s", workspace->name);
    }
    return 0;
}

/* The record goes first, so that a removal that is killed leaves no workspace with half its files.
 * It comes back if the runtime refuses, as when its engine is down. */
static int demolish(const char *folder, struct err *e) {
    SCOPED(mem) char *record = xasprintf("%s" RECORD_FILE, folder);
    SCOPED(mem) char *aside = xasprintf("%s.removed", record);

    if (rename(record, aside) < 0 && errno != ENOENT) {
        return err_sys(e, "rename %s", record);
    }
    if (discard_kept(folder, e) < 0) {
        rename(aside, record);
        return err_set(e, e->code, "%s. To forget the workspace all the same, delete %s", e->msg,
                       folder);
    }
    return remove_folder(folder, e);
}

int workspace_remove(const struct workspace *workspace, const struct notifier *notifier,
                     const struct cancel *cancel, struct err *e) {
    SCOPED(fd) int door = door_enter(workspace->folder, notifier, cancel, e);

    if (door < 0 || post_vacate(workspace->folder, cancel, e) < 0 ||
        demolish(workspace->folder, e) < 0) {
        return err_wrap(e, "cannot remove the workspace %s", workspace->name);
    }
    return 0;
}

void workspaces_drop(struct workspaces *workspaces) {
    for (size_t i = 0; i < workspaces->count; i++) {
        workspace_drop(&workspaces->items[i]);
    }
    free(workspaces->items);
}

static void list_one(const char *folder, const char *project, const struct notifier *notifier,
                     struct workspaces *out) {
    SCOPED(record) struct record record = {0};
    struct err e;

    int r = read_record(folder, &record, &e);
    if (r == -ENOENT) {
        workspace_tidy(folder);
    } else if (r < 0) {
        notify(notifier, NOTICE_INFO, "leaving out a workspace: %s", e.msg);
    } else if (!project || strcmp(record.project, project) == 0) {
        out->items = xgrow(out->items, out->count, sizeof *out->items);
        out->items[out->count++] =
            (struct workspace){xstrdup(record.name), xstrdup(record.project),
                               xstrdup(folder),      xasprintf("%s" KEPT_FOLDER, folder),
                               .exists = true,       record};
        record = (struct record){0};
    }
}

static int by_project_and_name(const void *a, const void *b) {
    const struct workspace *one = a, *other = b;
    int order = strcmp(one->project, other->project);

    return order ? order : strcmp(one->name, other->name);
}

int workspaces_list(const char *project, const struct notifier *notifier, struct workspaces *out,
                    struct err *e) {
    SCOPED(mem) char *all = paths_workspaces();
    SCOPED(mem) char *suffix = project ? suffix_for(project) : xstrdup("");
    SCOPED(dir) DIR *dir = opendir(all);

    if (!dir) {
        return errno == ENOENT ? 0 : err_sys(e, "list %s", all);
    }
    for (const struct dirent *entry; (entry = dir_next(dir));) {
        if (span_ends(span_of(entry->d_name), suffix)) {
            SCOPED(mem) char *folder = xasprintf("%s/%s", all, entry->d_name);
            list_one(folder, project, notifier, out);
        }
    }
    if (out->count > 1) {
        qsort(out->items, out->count, sizeof *out->items, by_project_and_name);
    }
    return 0;
}
