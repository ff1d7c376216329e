#include "session/tenancy.h"

#include "core/fd.h"
#include "core/mem.h"
#include "session/terms.h"
#include "workspace/door.h"
#include "workspace/post.h"

#define RETRY_MS 5
#define JOIN_PATIENCE_MS 90000

void tenancy_drop(struct tenancy *tenancy) {
    if (tenancy->door >= 0) {
        fd_drop(&tenancy->door);
        workspace_tidy(tenancy->folder);
    }
    free(tenancy->folder);
}

static int enter(struct tenancy *tenancy, const struct workspace *workspace,
                 const struct notifier *notifier, const struct cancel *cancel, struct err *e) {
    *tenancy = (struct tenancy){door_enter(workspace->folder, notifier, cancel, e),
                                xstrdup(workspace->folder)};
    return MIN(tenancy->door, 0);
}

/* Since the project was resolved, another client may have made the workspace, or removed it. */
static int check_unchanged(const struct workspace *known, bool *out, struct err *e) {
    SCOPED(workspace) struct workspace now = {0};
    SCOPED(buf) struct buf old_text = BUF_INIT(RECORD_MAX);
    SCOPED(buf) struct buf new_text = BUF_INIT(RECORD_MAX);

    if (workspace_find(known->project, known->name, &now, e) < 0) {
        return e->code;
    }
    if (known->exists && now.exists) {
        record_write(&known->record, &old_text);
        record_write(&now.record, &new_text);
    }
    *out = known->exists == now.exists && span_equal(buf_span(&old_text), buf_span(&new_text));
    return 0;
}

/* The caller has made its plans for undo by the mount, which therefore must not change. */
static int catch_up(struct project *project, const struct notifier *notifier, struct err *e) {
    SCOPED(mem) char *mount = xstrdup(project->mount);
    bool was_copied = project->is_copied;

    if (project_refresh(project, notifier, e) < 0) {
        return e->code = WORKSPACE_CONFLICT;
    }
    if (strcmp(mount, project->mount) != 0 || was_copied != project->is_copied) {
        return err_set(
            e, WORKSPACE_CONFLICT,
            "another hutch has just changed how the workspace %s gets the project. Try again",
            project->workspace.name);
    }
    return 0;
}

int tenancy_begin(struct tenancy *tenancy, struct project *project, const struct notifier *notifier,
                  const struct cancel *cancel, struct err *e) {
    const struct workspace *workspace = &project->workspace;
    bool is_unchanged = false;

    if (!workspace->name) {
        return 0;
    }
    if (enter(tenancy, workspace, notifier, cancel, e) < 0 ||
        check_unchanged(workspace, &is_unchanged, e) < 0 ||
        (!is_unchanged && catch_up(project, notifier, e) < 0)) {
        return e->code;
    }
    if (!workspace->exists && workspace_clear(workspace, cancel, e) < 0) {
        return err_wrap(e, "cannot make the workspace %s", workspace->name);
    }
    return 0;
}

int tenancy_resume(struct tenancy *tenancy, const struct project *project,
                   const struct notifier *notifier, const struct cancel *cancel, struct err *e) {
    const struct workspace *workspace = &project->workspace;
    bool is_unchanged = true;

    if (workspace->name && (enter(tenancy, workspace, notifier, cancel, e) < 0 ||
                            check_unchanged(workspace, &is_unchanged, e) < 0)) {
        return e->code;
    }
    return is_unchanged ? 0
                        : err_set(e, -ENOENT, "the workspace %s has been removed", workspace->name);
}

static int explain_refusal(const char *name, struct err *e) {
    if (e->code == ACCORD_REFUSED) {
        return err_set(
            e, WORKSPACE_CONFLICT,
            "cannot join the workspace %s: %s. Its clients share one network: leave that "
            "out, or first end them all with: hutch sandbox stop %s",
            name, e->msg, name);
    }
    if (e->code == LEASE_FOREIGN) {
        return err_set(e, e->code,
                       "cannot join the workspace %s: %s. Stop it, which keeps its files, with: "
                       "hutch sandbox stop %s",
                       name, e->msg, name);
    }
    return cancel_is_cause(e->code) ? e->code : err_wrap(e, "cannot join the workspace %s", name);
}

static void tell_of_excess(const struct project *project, const struct sandbox *sandbox) {
    SCOPED(buf) struct buf excess = BUF_INIT(MIB);

    accord_list_excess(&sandbox->network, &project->spec.gate, &excess);
    if (excess.len > 0 && !project->settings.runs_nothing) {
        notify(&sandbox->notifier, NOTICE_INFO, "the workspace %s is running with%s",
               project->workspace.name, excess.ptr);
    }
}

int tenancy_join(const struct project *project, const struct notifier *notifier,
                 const struct cancel *cancel, struct sandbox **out, struct err *e) {
    const char *folder = project->spec.workspace;
    const struct wish wish = project->settings.runs_nothing
                                 ? (struct wish){0}
                                 : network_wish(&project->settings, &project->spec.gate);
    int64_t deadline_ms = clock_deadline_ms(JOIN_PATIENCE_MS);

    for (;;) {
        SCOPED(mem) char *address = folder ? post_find_keeper(folder) : NULL;
        if (!address) {
            return 0;
        }
        int r = sandbox_join(address, &wish, notifier, cancel, out, e);
        if (r == 0) {
            tell_of_excess(project, *out);
            return 0;
        }
        /* It is leaving, or a logout has taken its socket, and no client can reach it again. */
        if (r == -ENOENT) {
            r = post_vacate(folder, cancel, e);
        } else if (r == LEASE_NOT_NOW && clock_now_ms() < deadline_ms) {
            r = cancel_sleep(cancel, RETRY_MS, e);
        }
        if (r < 0) {
            return explain_refusal(project->workspace.name, e);
        }
    }
}

static int write_down(struct project *project, const struct started *started, struct err *e) {
    struct settings settled = project->settings;
    struct record record = {.runtime = (char *)started->runtime,
                            .image = (char *)started->image,
                            .is_far = project->is_far};

    settled.runtime = started->runtime;
    settled.mount = project->mount;
    settled.image = settled.image || settled.dockerfile ? settled.image : started->image;
    int r = terms_list(&settled, &record.options, e) < 0
                ? e->code
                : workspace_commit(&project->workspace, record, e);
    strv_drop(&record.options);
    if (r < 0) {
        return err_wrap(e, "cannot record the workspace %s", project->workspace.name);
    }
    return 0;
}

int tenancy_complete(struct project *project, const struct sandbox *sandbox, struct err *e) {
    const struct workspace *workspace = &project->workspace;

    if (workspace->name && !workspace->exists && write_down(project, &sandbox->started, e) < 0) {
        return e->code;
    }
    tenancy_admit(project, sandbox);
    return 0;
}

void tenancy_admit(const struct project *project, const struct sandbox *sandbox) {
    if (project->workspace.name) {
        sandbox_tell_keeper(sandbox, LEASE_ADMIT);
    }
}
