#include <unistd.h>

#include "core/mem.h"
#include "session/checkpoints_private.h"
#include "snapshot/bookmark.h"
#include "snapshot/merge/merge.h"
#include "snapshot/move.h"
#include "snapshot/tally.h"

/* For what is saved once the run has been interrupted, or has run out of time. */
#define GRACE_MS 60000

static bool is_kept(const struct checkpoints *checkpoints) {
    return strcmp(checkpoints->project->mount, "ro") != 0;
}

static int carry(struct checkpoints *checkpoints, struct difference difference, bool force,
                 struct oid *tree, struct err *e) {
    SCOPED(merge_report) struct merge_report report = {0};
    struct merge merge = {difference.before, difference.after, *tree, .force = force};
    struct vault *vault = checkpoints->studio.vault;

    if (difference_is_empty(&difference)) {
        return 0;
    }
    return merge_trees(vault, &merge, tree, &report, e) < 0 ? e->code : vault_flush(vault, e);
}

static int take(struct checkpoints *checkpoints, const struct cancel *cancel, struct shot *shot,
                struct err *e) {
    if (checkpoints->is_cut_off) {
        return err_set(e, SANDBOX_LOST, "the sandbox is gone, or does not answer");
    }
    int r = cancel_check(cancel, e) < 0 ? e->code : copy_take(checkpoints->copy, cancel, shot, e);
    if (cancel_is_cause(r)) {
        r = copy_take(checkpoints->copy, &(struct cancel){-1, clock_deadline_ms(GRACE_MS)}, shot,
                      e);
    }
    checkpoints->is_cut_off = sandbox_is_fatal(r);
    return r;
}

/* All that happens in a copy is the conversation's, so each step starts where the last one ended.
 * In a workspace, what happens between its calls may be another's. */
int checkpoints_save_copy(struct checkpoints *checkpoints, const struct cancel *cancel,
                          struct err *e) {
    SCOPED(shot) struct shot shot = {0};
    bool is_ours = checkpoints->has_unsaved || !checkpoints->project->workspace.name;

    if (take(checkpoints, cancel, &shot, e) < 0) {
        return e->code;
    }
    struct deed step = {DEED_STEP, DEED_IN_COPY, .difference = {checkpoints->last, shot.tree}};
    if (is_ours && !difference_is_empty(&step.difference) &&
        ((checkpoints->is_lent && checkpoints_add_turn(checkpoints, e) < 0) ||
         ledger_add(checkpoints->ledger, &step, e) < 0)) {
        return e->code;
    }
    checkpoints->last = shot.tree;
    checkpoints->has_unsaved = false;
    return 0;
}

/* What conflicts stays as the copy has it, unless forced. */
static int bring_in(struct checkpoints *checkpoints, struct difference difference, bool force,
                    const struct cancel *cancel, struct err *e) {
    if (difference_is_empty(&difference)) {
        return 0;
    }
    int r = checkpoints_save_copy(checkpoints, cancel, e);
    struct oid tree = checkpoints->last;
    if ((r < 0 && r != SANDBOX_LOST) || carry(checkpoints, difference, force, &tree, e) < 0) {
        return e->code;
    }
    r = r < 0 ? r : copy_update(checkpoints->copy, &tree, cancel, e);
    /* A new sandbox gets the new tree, but a workspace comes back as it was. */
    if (r < 0 && (r != SANDBOX_LOST || checkpoints->project->workspace.name)) {
        return cancel_is_cause(r) ? r : err_wrap(e, "bring the copy up to date");
    }
    checkpoints->last = tree;
    return 0;
}

static void recall_brought(struct checkpoints *checkpoints) {
    const char *name = checkpoints->project->workspace.name;

    if (name) {
        bookmark_read(checkpoints->studio.vault, name, &checkpoints->brought);
    }
}

static int note_brought(struct checkpoints *checkpoints, struct oid tree, struct err *e) {
    const struct project *project = checkpoints->project;

    checkpoints->brought = tree;
    return project->workspace.name
               ? bookmark_write(checkpoints->studio.vault, project->workspace.name, &tree, e)
               : 0;
}

static int refresh(struct checkpoints *checkpoints, bool force, const struct cancel *cancel,
                   struct err *e) {
    SCOPED(shot) struct shot now = {0};

    recall_brought(checkpoints);
    if (camera_take(checkpoints->studio.camera, &checkpoints->brought, 1, cancel, &now, e) < 0) {
        return e->code;
    }
    int r = bring_in(checkpoints, (struct difference){checkpoints->brought, now.tree}, force,
                     cancel, e);
    return r == SANDBOX_LOST ? 0 : r < 0 ? r : note_brought(checkpoints, now.tree, e);
}

int checkpoints_refresh_copy(struct checkpoints *checkpoints, const struct cancel *cancel,
                             struct err *e) {
    return refresh(checkpoints, false, cancel, e);
}

/* Gives the work that a resumed conversation has waiting. */
static int prepare(struct checkpoints *checkpoints, const struct cancel *cancel,
                   struct difference *work, struct err *e) {
    SCOPED(indices) struct indices waiting = {0};

    if (checkpoints->is_refused) {
        return err_set(e, -EINVAL,
                       "this sandbox cannot mount the project, and a copy is made from snapshots; "
                       "turn them on, or pass --mount none");
    }
    checkpoints->watches = false;
    if (checkpoints_get_ready(checkpoints, cancel, e) < 0 ||
        (is_kept(checkpoints) && checkpoints_hold(checkpoints, cancel, e) < 0)) {
        return cancel_is_cause(e->code) ? e->code : err_wrap(e, "cannot copy the project");
    }
    if (checkpoints->ledger) {
        ledger_release(checkpoints->ledger);
        waiting = ledger_steps(checkpoints->ledger, 0, PLACES(PLACE_WAITING));
    }
    return tally_rest(checkpoints->studio.vault, checkpoints->ledger, &waiting, work, e);
}

static int attach(struct checkpoints *checkpoints, const struct sandbox *sandbox,
                  const struct cancel *cancel, struct err *e) {
    const struct project *project = checkpoints->project;
    struct vault *vault = checkpoints->studio.vault;
    SCOPED(copy) struct copy *copy = NULL;

    if ((project->workspace.exists
             ? copy_join(vault, &project->exclusions, sandbox, cancel, &copy, e)
             : copy_put(vault, &project->exclusions, &checkpoints->last, sandbox, cancel, &copy,
                        e)) < 0) {
        return e->code;
    }
    copy_drop(&checkpoints->copy);
    checkpoints->copy = mem_take(&copy);
    checkpoints->is_cut_off = false;
    return 0;
}

/* Where the waiting work conflicts with the project the model goes on from its own, and the
 * conflict is left for the apply. */
static int fill(struct checkpoints *checkpoints, struct difference work,
                const struct sandbox *sandbox, const struct cancel *cancel, struct err *e) {
    checkpoints->last = checkpoints->studio.first.tree;
    if (note_brought(checkpoints, checkpoints->last, e) < 0 ||
        carry(checkpoints, work, true, &checkpoints->last, e) < 0 ||
        attach(checkpoints, sandbox, cancel, e) < 0) {
        return e->code;
    }
    checkpoints->has_unsaved = is_kept(checkpoints) && checkpoints->project->setup;
    return 0;
}

/* Without a bookmark, all in which the copy differs from the project counts as out of date. A copy
 * that is not refreshed at each turn is at each start, and there the project wins a conflict: what
 * conversations did to the copy is in their ledgers. */
static int join(struct checkpoints *checkpoints, struct difference work,
                const struct sandbox *sandbox, const struct cancel *cancel, struct err *e) {
    if (attach(checkpoints, sandbox, cancel, e) < 0 ||
        checkpoints_save_copy(checkpoints, cancel, e) < 0) {
        return e->code;
    }
    checkpoints->brought = checkpoints->last;
    if (!sandbox->is_joined && !checkpoints->project->applies_itself &&
        refresh(checkpoints, true, cancel, e) < 0) {
        return e->code;
    }
    return bring_in(checkpoints, work, false, cancel, e);
}

static int put(struct checkpoints *checkpoints, const struct sandbox *sandbox,
               const struct cancel *cancel, struct err *e) {
    bool has_files = checkpoints->project->workspace.exists;
    struct difference work;

    if (!checkpoints->is_ready) {
        return prepare(checkpoints, cancel, &work, e) < 0
                   ? e->code
                   : (has_files ? join : fill)(checkpoints, work, sandbox, cancel, e);
    }
    if (checkpoints->has_unsaved && !has_files) {
        notify(checkpoints->notifier, NOTICE_INFO,
               "what the last calls changed in the copy was lost with the sandbox");
        checkpoints->has_unsaved = false;
    }
    return attach(checkpoints, sandbox, cancel, e);
}

int checkpoints_put_copy(struct checkpoints *checkpoints, const struct sandbox *sandbox,
                         const struct cancel *cancel, struct err *e) {
    int r = put(checkpoints, sandbox, cancel, e);

    if (!is_kept(checkpoints)) {
        copy_drop(&checkpoints->copy);
    }
    return r;
}

/* What could not be applied is tried again only along with something new. */
int checkpoints_apply_copy(struct checkpoints *checkpoints, struct err *e) {
    SCOPED(move_result) struct move_result result = {0};
    SCOPED(buf) struct buf names = BUF_INIT(4 * KIB);
    SCOPED(indices)
    struct indices fresh =
        ledger_steps(checkpoints->ledger, checkpoints->turn_start, PLACES(PLACE_WAITING));
    struct move move = {DEED_APPLY, .is_automatic = true, .configs = checkpoints->project->configs};

    if (fresh.count == 0) {
        return 0;
    }
    if (move_make(checkpoints->studio.vault, checkpoints->ledger, &move, NULL, &result, e) < 0) {
        tally_name_some(result.conflicts.count > 0 ? &result.conflicts : &result.obeyed, &names);
        return err_set(e, e->code, "the changes are kept, but were not applied: %s%s%s", e->msg,
                       names.len > 0 ? ": " : "", buf_text(&names));
    }
    if (result.obeyed.count > 0) {
        tally_name_some(&result.obeyed, &names);
        notify(checkpoints->notifier, NOTICE_INFO,
               "git or hutch will obey these on this machine, so read them first: %s",
               buf_text(&names));
    }
    recall_brought(checkpoints);
    struct oid brought = checkpoints->brought;
    return carry(checkpoints, result.difference, true, &brought, e) < 0
               ? e->code
               : note_brought(checkpoints, brought, e);
}

static char *name_bundle(const struct ledger *ledger) {
    for (unsigned number = 1;; number++) {
        SCOPED(mem) char *path = xasprintf("%s/commits-%u.bundle", ledger->folder, number);
        if (access(path, F_OK) < 0) {
            return mem_take(&path);
        }
    }
}

int checkpoints_save_commits(struct checkpoints *checkpoints, const struct cancel *cancel,
                             struct err *e) {
    SCOPED(mem) char *path = name_bundle(checkpoints->ledger);
    struct cancel grace = {-1, clock_deadline_ms(GRACE_MS)};

    if (checkpoints->is_cut_off) {
        return 0;
    }
    int r = copy_bundle(checkpoints->copy, path, cancel_check(cancel, e) < 0 ? &grace : cancel, e);
    if (r > 0) {
        checkpoints_tell_bundle(checkpoints, path);
    }
    return r < 0 ? err_wrap(e, "the commits that were made in the copy could not be saved") : r;
}
