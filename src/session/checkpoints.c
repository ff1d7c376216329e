#include "base/text.h"
#include "core/file.h"
#include "session/checkpoints_private.h"
#include "snapshot/move.h"
#include "snapshot/narrow.h"
#include "snapshot/present.h"
#include "snapshot/prune.h"
#include "snapshot/tally.h"

/* Only another command holds a ledger for a while, or a second run that is not stored. */
#define HOLD_PATIENCE_MS 60000

int checkpoints_init(struct checkpoints *checkpoints, const struct settings *settings,
                     const struct project *project, const char *id, const struct notifier *notifier,
                     struct err *e) {
    *checkpoints = (struct checkpoints){
        project, notifier,
        .leaves_no_trace = settings->no_store || strcmp(settings->store, "off") == 0,
        .is_refused = settings->no_snapshot || strcmp(settings->snapshot, "off") == 0};
    if (id) {
        snprintf(checkpoints->id, sizeof checkpoints->id, "%s", id);
    } else {
        text_random_id(checkpoints->id, sizeof checkpoints->id);
    }
    if (checkpoints->is_refused && (settings->patch || project->is_copied)) {
        return err_set(e, -EINVAL, "%s is made from snapshots; leave out %s",
                       settings->patch ? "--patch" : "a copy of the project",
                       settings->no_snapshot
                           ? "--no-snapshot"
                           : "the setting that turns them off, or pass --snapshot on");
    }
    return 0;
}

/* On a live mount. A cancel is passed on, and any other failure is the end of undo. */
static int go_on_without(struct checkpoints *checkpoints, const struct err *e) {
    if (cancel_is_cause(e->code) || checkpoints->project->is_copied) {
        return e->code;
    }
    notify(checkpoints->notifier, NOTICE_INFO,
           "undo is off from here on, since no snapshot can be kept: %s", e->msg);
    checkpoints->failure = *e;
    checkpoints->watches = false;
    return 0;
}

static void warn_of_stub(const struct checkpoints *checkpoints) {
    struct err e;

    if (move_check(checkpoints->studio.vault, &e) < 0) {
        notify(checkpoints->notifier, NOTICE_INFO, "%s", e.msg);
    }
}

/* A failure comes up again when a snapshot is needed. */
static void open_past(struct checkpoints *checkpoints) {
    struct vault **vault = &checkpoints->studio.vault;
    struct err ignored;

    if (vault_open(checkpoints->project->path, VAULT_EXISTING, vault, &ignored) == 0 &&
        ledger_open(*vault, checkpoints->id, VAULT_EXISTING, &checkpoints->ledger, &ignored) == 0 &&
        ledger_hold(checkpoints->ledger, 0, NULL, &ignored) == 0) {
        present_settle(*vault, checkpoints->ledger, NULL, &ignored);
    }
    if (checkpoints->ledger) {
        ledger_release(checkpoints->ledger);
        checkpoints->run_start = checkpoints->turn_start = checkpoints->ledger->count;
    }
}

void checkpoints_start(struct checkpoints *checkpoints, enum checkpoints_use use) {
    const struct project *project = checkpoints->project;

    checkpoints->use = use;
    checkpoints->watches = use != CHECKPOINTS_COPY_ONLY && !checkpoints->is_refused &&
                           !project->is_copied && strcmp(project->mount, "rw") == 0;
    if (use == CHECKPOINTS_RESUMED && project->spec.project) {
        open_past(checkpoints);
    }
    /* Until a workspace has been entered, another client may yet change what it excludes. */
    if ((checkpoints->watches || project->is_copied) && !project->workspace.name) {
        studio_start(&checkpoints->studio, project->path, &project->exclusions);
    }
}

int checkpoints_furnish(struct checkpoints *checkpoints, const struct sandbox *sandbox,
                        const struct cancel *cancel, struct err *e) {
    const struct project *project = checkpoints->project;

    if (checkpoints->watches) {
        studio_start(&checkpoints->studio, project->path, &project->exclusions);
    }
    return project->is_copied ? checkpoints_put_copy(checkpoints, sandbox, cancel, e) : 0;
}

int checkpoints_get_ready(struct checkpoints *checkpoints, const struct cancel *cancel,
                          struct err *e) {
    struct studio *studio = &checkpoints->studio;

    if (checkpoints->is_ready) {
        return 0;
    }
    studio_start(studio, checkpoints->project->path, &checkpoints->project->exclusions);
    if (studio_wait(studio, checkpoints->notifier, cancel, e) < 0) {
        return e->code;
    }
    const struct ledger_entry *step =
        checkpoints->ledger ? ledger_latest(checkpoints->ledger, DEED_STEP) : NULL;
    checkpoints->last = step ? step->deed.difference.after : studio->first.tree;
    checkpoints->is_ready = true;
    warn_of_stub(checkpoints);
    checkpoints_tell_left_out(checkpoints, &studio->first.left_out);
    return 0;
}

int checkpoints_hold(struct checkpoints *checkpoints, const struct cancel *cancel, struct err *e) {
    struct ledger **ledger = &checkpoints->ledger;

    if (!*ledger &&
        ledger_open(checkpoints->studio.vault, checkpoints->id, VAULT_CREATE, ledger, e) < 0) {
        return e->code;
    }
    return ledger_hold(*ledger, clock_deadline_ms(HOLD_PATIENCE_MS), cancel, e);
}

int checkpoints_add_turn(struct checkpoints *checkpoints, struct err *e) {
    struct deed turn = {DEED_TURN, checkpoints->is_lent ? DEED_BY_USER : 0,
                        .message = checkpoints->message,
                        .exclusions = checkpoints->project->exclusions};

    return ledger_add(checkpoints->ledger, &turn, e);
}

/* A live mount. */

/* What is new and shut at the end of a stretch is the agent's, and not a secret of the user's. */
static int take(struct checkpoints *checkpoints, const struct cancel *cancel, struct err *e) {
    SCOPED(latches)
    struct latches latches = {checkpoints->studio.vault, .opens_new = checkpoints->is_in_stretch};
    struct oid tree;

    if (latches_take(&latches, checkpoints->studio.camera, &checkpoints->last, 1, cancel, &tree,
                     e) < 0) {
        return e->code;
    }
    checkpoints->last = tree;
    return 0;
}

/* It is in the ledger before the first call runs, for the sake of whoever comes after a kill. */
static int open_stretch(struct checkpoints *checkpoints, const struct cancel *cancel,
                        struct err *e) {
    if (checkpoints_get_ready(checkpoints, cancel, e) < 0 || take(checkpoints, cancel, e) < 0) {
        return e->code;
    }
    if (!checkpoints->ledger &&
        (checkpoints_hold(checkpoints, NULL, e) < 0 || checkpoints_add_turn(checkpoints, e) < 0)) {
        return e->code;
    }
    assert(checkpoints->ledger);
    struct deed begin = {DEED_BEGIN, .difference = {checkpoints->last, checkpoints->last}};
    if (ledger_add(checkpoints->ledger, &begin, e) < 0) {
        return e->code;
    }
    checkpoints->project_mode = latch_project_mode(checkpoints->project->path);
    pulse_start(&checkpoints->pulse, checkpoints->ledger->fd);
    return 0;
}

static int close_stretch(struct checkpoints *checkpoints, struct err *e) {
    struct deed step = {DEED_STEP, .difference.before = checkpoints->last};
    struct difference *difference = &step.difference;

    pulse_stop(&checkpoints->pulse);
    if (latch_reopen_project(checkpoints->project->path, checkpoints->project_mode)) {
        notify(checkpoints->notifier, NOTICE_INFO,
               "the project's own folder has its mode back, since undo could not work otherwise");
    }
    if (take(checkpoints, NULL, e) < 0) {
        return e->code;
    }
    difference->after = checkpoints->last;
    if (!checkpoints->writes_anywhere && !difference_is_empty(difference) &&
        narrow_step(checkpoints->studio.vault, &checkpoints->written, difference, e) < 0) {
        return e->code;
    }
    return ledger_add(checkpoints->ledger, &step, e);
}

/* Both kinds. */

static int begin(void *context, const char *path, const struct cancel *cancel, struct err *e) {
    struct checkpoints *checkpoints = context;
    const char *rest = path ? path_within(path, checkpoints->project->inside) : NULL;

    if (checkpoints->watches && !checkpoints->is_in_stretch &&
        open_stretch(checkpoints, cancel, e) < 0) {
        return go_on_without(checkpoints, e);
    }
    if (checkpoints->copy && checkpoints->project->workspace.name && !checkpoints->is_in_stretch &&
        checkpoints_save_copy(checkpoints, cancel, e) < 0 && cancel_check(cancel, e) < 0) {
        return e->code;
    }
    checkpoints->is_in_stretch = true;
    checkpoints->has_unsaved = checkpoints->copy != NULL;
    if (rest && *rest) {
        strv_add(&checkpoints->written, rest + 1);
    } else {
        checkpoints->writes_anywhere = true;
    }
    return 0;
}

static void end(void *context, const struct cancel *cancel) {
    struct checkpoints *checkpoints = context;
    struct err e;

    if (!checkpoints->is_in_stretch) {
        return;
    }
    if (checkpoints->watches && close_stretch(checkpoints, &e) < 0) {
        go_on_without(checkpoints, &e);
    }
    if (checkpoints->copy && checkpoints_save_copy(checkpoints, cancel, &e) < 0 &&
        e.code != SANDBOX_LOST) {
        notify(checkpoints->notifier, NOTICE_INFO, "the latest changes are only in the sandbox: %s",
               e.msg);
    }
    checkpoints->is_in_stretch = checkpoints->writes_anywhere = false;
    strv_drop(&checkpoints->written);
}

struct checkpointer checkpoints_checkpointer(struct checkpoints *checkpoints) {
    return (struct checkpointer){begin, end, checkpoints};
}

static int open_turn(struct checkpoints *checkpoints, struct buf *news, const struct cancel *cancel,
                     struct err *e) {
    if (checkpoints_hold(checkpoints, cancel, e) < 0 ||
        checkpoints_describe_past(checkpoints, news, e) < 0 ||
        checkpoints_add_turn(checkpoints, e) < 0) {
        return e->code;
    }
    return checkpoints->copy && checkpoints->project->applies_itself
               ? checkpoints_refresh_copy(checkpoints, cancel, e)
               : 0;
}

int checkpoints_begin_turn(struct checkpoints *checkpoints, uint64_t message, struct buf *news,
                           const struct cancel *cancel, struct err *e) {
    checkpoints->message = message;
    if (!checkpoints->ledger || checkpoints->failure.code < 0) {
        return 0;
    }
    return open_turn(checkpoints, news, cancel, e) < 0 ? go_on_without(checkpoints, e) : 0;
}

/* What is only there because a job wrote it is not worth a run's failure. */
static int close_turn(struct checkpoints *checkpoints, const struct cancel *cancel, struct err *e) {
    struct err later;
    int r = 0;

    if (checkpoints->copy && checkpoints_save_copy(checkpoints, cancel, e) < 0 &&
        checkpoints->has_unsaved) {
        r = err_wrap(e, "the latest changes in the copy could not be saved");
    }
    if (checkpoints->copy && checkpoints->project->applies_itself &&
        checkpoints_apply_copy(checkpoints, r == 0 ? e : &later) < 0) {
        r = e->code;
    }
    if (checkpoints_tell_changes(checkpoints, &later) < 0) {
        notify(checkpoints->notifier, NOTICE_INFO, "%s", later.msg);
    }
    return r;
}

int checkpoints_end_turn(struct checkpoints *checkpoints, const struct cancel *cancel,
                         struct err *e) {
    if (!checkpoints->ledger || !checkpoints->ledger->is_held) {
        return 0;
    }
    int r = close_turn(checkpoints, cancel, e);
    ledger_release(checkpoints->ledger);
    return r;
}

/* In a workspace, what is there by now may be another's. A loss is for the work to meet. */
int checkpoints_lend(struct checkpoints *checkpoints, const struct cancel *cancel, struct err *e) {
    const struct project *project = checkpoints->project;

    if (!checkpoints->copy) {
        return 0;
    }
    if (checkpoints_hold(checkpoints, cancel, e) < 0) {
        return e->code;
    }
    checkpoints->is_lent = true;
    int r = project->workspace.name ? checkpoints_save_copy(checkpoints, cancel, e) : 0;
    if (r == 0 && project->applies_itself) {
        r = checkpoints_refresh_copy(checkpoints, cancel, e);
    }
    ledger_release(checkpoints->ledger);
    checkpoints->is_lent = r == 0 || r == SANDBOX_LOST;
    checkpoints->has_unsaved |= r == 0;
    return checkpoints->is_lent ? 0 : r;
}

int checkpoints_reclaim(struct checkpoints *checkpoints, const struct cancel *cancel,
                        struct err *e) {
    if (!checkpoints->is_lent) {
        return 0;
    }
    int r = checkpoints_hold(checkpoints, NULL, e);
    r = r < 0 ? r : checkpoints_end_turn(checkpoints, cancel, e);
    checkpoints->is_lent = false;
    return r;
}

/* Jobs may have written since the last turn, and with no turn at all there is --setup. */
static int finish_copy(struct checkpoints *checkpoints, const struct cancel *cancel,
                       struct err *e) {
    struct err later;

    if (checkpoints_hold(checkpoints, NULL, e) < 0) {
        return e->code;
    }
    bool had_turn = checkpoints->ledger->count > checkpoints->run_start;
    if (!had_turn && checkpoints_add_turn(checkpoints, e) < 0) {
        return e->code;
    }
    int r = checkpoints_end_turn(checkpoints, cancel, e);
    int commits = checkpoints_save_commits(checkpoints, cancel, r == 0 ? e : &later);

    /* What would be no conversation on a live mount is not to pass for the latest one. */
    bool is_command = checkpoints->use == CHECKPOINTS_COPY_ONLY;
    if ((!had_turn || (is_command && checkpoints->project->applies_itself)) &&
        checkpoints->run_start == 0 && commits <= 0 &&
        !ledger_latest(checkpoints->ledger, DEED_STEP)) {
        ledger_remove(checkpoints->studio.vault, checkpoints->id, NULL, &later);
    }
    return commits < 0 ? e->code : r;
}

static int sum_up(struct checkpoints *checkpoints, struct err *e) {
    const struct ledger *ledger = checkpoints->ledger;
    SCOPED(indices)
    struct indices steps =
        ledger_steps(ledger, checkpoints->run_start, PLACES(PLACE_LANDED) | PLACES(PLACE_WAITING));

    return tally_changes(checkpoints->studio.vault, ledger, &steps, NULL, &checkpoints->changes, e);
}

int checkpoints_finish(struct checkpoints *checkpoints, const struct cancel *cancel,
                       struct err *e) {
    struct err later;

    studio_stop(&checkpoints->studio);
    if (checkpoints->studio.vault && !checkpoints->is_ready) {
        warn_of_stub(checkpoints);
    }
    if (!checkpoints->ledger) {
        return 0;
    }
    int r = checkpoints->copy ? finish_copy(checkpoints, cancel, e) : 0;
    if (checkpoints->copy && checkpoints->has_commands) {
        checkpoints_tell_waiting(checkpoints);
    }
    return sum_up(checkpoints, r == 0 ? e : &later) < 0 ? e->code : r;
}

bool checkpoints_are_on(const struct checkpoints *checkpoints) {
    return !checkpoints->is_refused && checkpoints->failure.code == 0;
}

bool checkpoints_know_changes(const struct checkpoints *checkpoints) {
    return checkpoints_are_on(checkpoints) && !checkpoints->has_unsaved;
}

void checkpoints_drop(struct checkpoints *checkpoints) {
    studio_stop(&checkpoints->studio);
    pulse_stop(&checkpoints->pulse);
    bool had_vault = checkpoints->studio.vault, had_ledger = checkpoints->ledger;

    changes_drop(&checkpoints->changes);
    strv_drop(&checkpoints->written);
    copy_drop(&checkpoints->copy);
    ledger_drop(&checkpoints->ledger);
    studio_drop(&checkpoints->studio);
    if (had_vault && !had_ledger && checkpoints->leaves_no_trace) {
        prune_if_unused(checkpoints->project->path);
    } else if (had_vault) {
        prune_if_due(checkpoints->notifier);
    }
    *checkpoints = (struct checkpoints){0};
}
