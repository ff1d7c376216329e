#include "session/checkpoints_private.h"
#include "snapshot/merge/merge.h"

/* A run that was not stored may have used the same numbers, so the latest counts. */
static bool find_turn(const struct ledger *ledger, struct turn_place place, size_t *out) {
    for (size_t i = ledger->count; i-- > 0;) {
        const struct deed *deed = &ledger->entries[i].deed;
        if (deed->kind == DEED_TURN && !(deed->flags & DEED_BY_USER) &&
            place.first <= deed->message && deed->message <= place.last) {
            *out = i;
            return true;
        }
    }
    return false;
}

/* What the copy would be without the turn's steps. */
static int plan_copy(struct checkpoints *checkpoints, size_t turn, bool force, struct oid *tree,
                     struct move_result *result, struct err *e) {
    const struct ledger *ledger = checkpoints->ledger;
    struct vault *vault = checkpoints->studio.vault;
    SCOPED(merge_report) struct merge_report report = {0};

    *tree = checkpoints->last;
    for (size_t i = ledger->count; i-- > turn;) {
        const struct ledger_entry *step = &ledger->entries[i];
        struct merge back = {step->deed.difference.after, step->deed.difference.before, *tree,
                             .force = force, .clears_special = true};
        if (step->turn == turn && step->place != PLACE_NONE &&
            merge_trees(vault, &back, tree, &report, e) < 0) {
            return e->code;
        }
    }
    if (report.conflicts.count > 0) {
        strv_add_all(&result->conflicts, &report.conflicts);
        return err_set(e, MOVE_CONFLICT, "the copy has other changes in the same places");
    }
    return vault_flush(vault, e);
}

/* As one more step, which cancels those that are waiting. */
static int restore_copy(struct checkpoints *checkpoints, struct oid tree,
                        struct move_result *result, struct err *e) {
    struct deed step = {DEED_STEP, DEED_IN_COPY, .difference = {checkpoints->last, tree}};

    if (difference_is_empty(&step.difference)) {
        return 0;
    }
    if (copy_update(checkpoints->copy, &tree, NULL, e) < 0 ||
        ledger_add(checkpoints->ledger, &step, e) < 0) {
        return err_wrap(e, "take the changes back in the copy");
    }
    checkpoints->last = tree;
    changes_drop(&result->changes);
    result->difference = step.difference;
    return tree_compare(checkpoints->studio.vault, &step.difference.before, &tree, &result->changes,
                        e);
}

static bool is_waiting(const struct ledger *ledger, size_t turn) {
    SCOPED(indices) struct indices waiting = ledger_steps(ledger, turn, PLACES(PLACE_WAITING));

    return waiting.count > 0 && ledger->entries[*waiting.items].turn == turn;
}

/* The new turn is there so that the model, which has forgotten these changes, is not told that they
 * were undone. */
static int take_back(struct checkpoints *checkpoints, size_t turn, bool force,
                     const struct cancel *cancel, struct move_result *result, struct err *e) {
    struct ledger *ledger = checkpoints->ledger;
    struct move move = {DEED_UNDO, .turn = &turn, .force = force};
    struct oid tree;

    if (checkpoints->copy && (checkpoints_save_copy(checkpoints, cancel, e) < 0 ||
                              plan_copy(checkpoints, turn, force, &tree, result, e) < 0)) {
        return e->code;
    }
    int r = move_make(checkpoints->studio.vault, ledger, &move, cancel, result, e);
    if ((r < 0 && r != MOVE_NOTHING) || checkpoints_add_turn(checkpoints, e) < 0) {
        return e->code;
    }
    if (!checkpoints->copy) {
        return 0;
    }
    if (is_waiting(ledger, turn) && restore_copy(checkpoints, tree, result, e) < 0) {
        return e->code;
    }
    return checkpoints->project->applies_itself ? checkpoints_refresh_copy(checkpoints, NULL, e)
                                                : 0;
}

int checkpoints_take_back(struct checkpoints *checkpoints, struct turn_place place,
                          uint64_t message, bool force, const struct cancel *cancel,
                          struct move_result *result, struct err *e) {
    size_t turn;

    result->kind = DEED_UNDO;
    if (!force && !checkpoints_are_on(checkpoints) &&
        strcmp(checkpoints->project->mount, "rw") == 0) {
        return err_set(e, -ENOTSUP,
                       "snapshots are off, so the files cannot be restored. With --force the rest "
                       "is taken back all the same");
    }
    if (!checkpoints->ledger) {
        return 0;
    }
    if ((checkpoints->watches && checkpoints_get_ready(checkpoints, cancel, e) < 0) ||
        checkpoints_hold(checkpoints, cancel, e) < 0) {
        return e->code;
    }
    checkpoints->message = message;
    int r = find_turn(checkpoints->ledger, place, &turn)
                ? take_back(checkpoints, turn, force, cancel, result, e)
                : 0;
    checkpoints->turn_start = r == 0 ? checkpoints->ledger->count : checkpoints->turn_start;
    ledger_release(checkpoints->ledger);
    return r;
}
