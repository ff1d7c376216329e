#include "snapshot/prune.h"
#include "base/text.h"
#include "cli/command.h"
#include "front/console.h"
#include "image/store.h"
#include "runtime/docker/built.h"
#include "runtime/native/storage.h"
#include "runtime/runtime.h"
#include "workspace/workspace.h"

struct errand {
    const struct settings *asked;
    struct console console;
    struct notifier notifier;
    struct cancel cancel;
    const char *removed; /* the verb */
};

static const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}

/* What keepers that were killed have left: containers, cgroups and scratch folders. */
static int prune_leftovers(struct errand *errand, struct err *e) {
    struct claim claim = CLAIM_INIT;

    int r = errand->asked->dry_run ? 0 : claim_take(&claim, e);
    if (claim.lock >= 0) {
        runtime_sweep(&claim);
        storage_sweep_all();
    }
    claim_release(&claim, true);
    return r;
}

/* A project that is gone may only be on a disk that is not plugged in, so this takes --all. */
static int prune_workspaces(struct errand *errand, struct err *e) {
    SCOPED(workspaces) struct workspaces all = {0};
    const struct settings *asked = errand->asked;

    int r = workspaces_list(NULL, &errand->notifier, &all, e);
    for (const struct workspace *each = all.items; r == 0 && each < all.items + all.count; each++) {
        if (!workspace_is_orphan(each) || workspace_is_running(each)) {
            continue;
        }
        if (asked->all && !asked->dry_run) {
            r = workspace_remove(each, &errand->notifier, &errand->cancel, e);
        }
        if (r == 0) {
            notify(&errand->notifier, NOTICE_INFO,
                   "%s the workspace %s, whose project %s is gone%s",
                   asked->all ? errand->removed : "kept", each->name, each->project,
                   asked->all ? "" : "; --all removes it");
        }
    }
    return r;
}

static int prune_builds(struct errand *errand, struct err *e) {
    struct built_order order = {errand->asked->all, errand->asked->dry_run, &errand->notifier,
                                &errand->cancel};
    size_t count;

    int r = built_prune(&order, &count, e);
    if (count > 0) {
        notify(&errand->notifier, NOTICE_INFO, "%s %zu image%s that --dockerfile has built",
               errand->removed, count, plural(count));
    }
    return r;
}

static int prune_images(struct errand *errand, struct err *e) {
    uint64_t freed_bytes = 0;

    int r = errand->asked->dry_run ? 0 : image_collect(&freed_bytes, e);
    if (r == 0 && !errand->asked->dry_run) {
        notify(&errand->notifier, NOTICE_INFO, "removed %s of image layers that nothing uses",
               TEXT_SIZE(freed_bytes));
    }
    return r;
}

static int prune_vaults(struct errand *errand, struct err *e) {
    const struct settings *asked = errand->asked;
    struct prune_report report = {0};

    int r = prune_snapshots(&(struct prune_order){asked->all, asked->force, asked->dry_run},
                            &report, e);
    notify(&errand->notifier, NOTICE_INFO, "%s the snapshots of %zu conversation%s%s%s",
           errand->removed, report.conversations, plural(report.conversations),
           asked->dry_run ? "" : ", and freed ",
           asked->dry_run ? "" : TEXT_SIZE(report.freed_bytes));
    if (report.unapplied > 0) {
        notify(&errand->notifier, NOTICE_INFO,
               "kept those of %zu whose work was never applied; --force removes them",
               report.unapplied);
    }
    if (report.busy > 0) {
        notify(&errand->notifier, NOTICE_INFO, "passed over %zu project%s where a hutch is at work",
               report.busy, plural(report.busy));
    }
    return r;
}

static int run(const struct flags *flags, const struct settings *asked) {
    /* Sandboxes hold images, so they go first. */
    static int (*const steps[])(struct errand *, struct err *) = {
        prune_leftovers, prune_workspaces, prune_builds, prune_images, prune_vaults};
    struct errand errand = {asked, console_open(asked->verbose), .cancel = {-1, CLOCK_NEVER},
                            .removed = asked->dry_run ? "would remove" : "removed"};
    int exit_code = 0;
    struct err e;

    (void)flags;
    errand.notifier = (struct notifier){console_notice, &errand.console};
    for (size_t i = 0; i < COUNT(steps); i++) {
        if (steps[i](&errand, &e) < 0) {
            console_error(&errand.console, e.msg);
            exit_code = EXIT_FAILURE;
        }
    }
    return exit_code;
}

const struct command command_prune = {
    .name = "prune",
    .summary = "free disk: old snapshots and builds, unused layers, what killed sandboxes left",
    .details = "Conversations, pulled or imported images and live projects' workspaces stay.",
    .groups = OPTIONS_PRUNE,
    .meanings =
        {{"all", "recent builds and snapshots too, which ends undo for them, and the workspaces of "
                 "projects that are gone"},
         {"force", "even the snapshots that hold a copy's work that was never applied"},
         {"dry-run", "count what would go, layers aside, and remove nothing"}},
    .run_unloaded = run,
};
