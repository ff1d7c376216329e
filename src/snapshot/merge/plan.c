#include "snapshot/merge/plan.h"

#include "core/fd.h"
#include "core/mem.h"
#include "git/path.h"
#include "snapshot/merge/names.h"

/* Takes `path`. */
static size_t add_step(struct plan *plan, char *path, size_t parent, struct node before,
                       struct node after) {
    plan->steps = xgrow(plan->steps, plan->count, sizeof *plan->steps);
    plan->steps[plan->count] = (struct step){path, names_last(path), parent, before, after};
    return plan->count++;
}

/* Adds the change, after those of its folders that have no step yet. */
static int add_change(struct plan *plan, struct finder *from, const struct change *change,
                      struct err *e) {
    size_t parent = plan->count - 1;

    if (!tree_path_is_valid(span_of(change->path))) {
        return err_set(e, -EINVAL, "a snapshot holds the invalid path %s", change->path);
    }
    while (parent > 0 && !names_is_beneath(change->path, plan->steps[parent].path)) {
        parent = plan->steps[parent].parent;
    }
    const char *slash = change->path + strlen(plan->steps[parent].path);
    while ((slash = strchr(slash + 1, '/'))) {
        SCOPED(mem) char *path = xmemdup(change->path, (size_t)(slash - change->path));
        struct node folder;
        if (finder_find(from, path, &folder, e) < 0) {
            return e->code;
        }
        parent = add_step(plan, mem_take(&path), parent, folder, folder);
    }
    add_step(plan, xstrdup(change->path), parent, change->before, change->after);
    return 0;
}

int plan_make(struct vault *vault, const struct landing *landing, struct plan *plan,
              struct err *e) {
    SCOPED(changes) struct changes changes = {0};
    SCOPED(finder) struct finder *from = finder_new(vault, &landing->from);
    const struct node project = {NODE_FOLDER};
    char to[OID_TEXT_SIZE];

    plan->vault = vault;
    plan->project_fd = git_path_open_folder(vault_project(vault));
    if (plan->project_fd < 0) {
        return err_set(e, plan->project_fd, "open %s: %s", vault_project(vault),
                       strerror(-plan->project_fd));
    }
    /* A tree cannot hold its own id, so nothing that lands has such a name. */
    oid_format(&landing->to, to);
    snprintf(plan->prefix, sizeof plan->prefix, ".hutch-%.20s-", to);
    add_step(plan, xstrdup(""), 0, project, project);
    if (tree_compare(vault, &landing->from, &landing->to, &changes, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < changes.count; i++) {
        const struct change *change = &changes.items[i];
        bool unknown = change->before.kind == NODE_OMITTED && change->after.kind == NODE_OMITTED;
        if (!unknown && add_change(plan, from, change, e) < 0) {
            return e->code;
        }
    }
    return 0;
}

void landing_plan_drop(struct plan *plan) {
    for (size_t i = 0; i < plan->count; i++) {
        free(plan->steps[i].path);
    }
    free(plan->steps);
    fd_drop(&plan->project_fd);
}

int plan_open(const struct plan *plan, size_t folder, int flags) {
    const struct step *step = &plan->steps[folder];
    SCOPED(fd) int above = -1;

    if (step->parent > 0 && (above = plan_open(plan, step->parent, O_PATH)) < 0) {
        return -1;
    }
    return openat(step->parent > 0 ? above : plan->project_fd, folder > 0 ? step->name : ".",
                  flags | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}
