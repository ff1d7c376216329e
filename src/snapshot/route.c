#include "snapshot/route.h"

#include "core/file.h"
#include "core/mem.h"
#include "snapshot/doubt.h"
#include "snapshot/merge/merge.h"
#include "snapshot/present.h"
#include "snapshot/tally.h"

struct route {
    struct vault *vault;
    const struct ledger *ledger;
    const struct move *move;
    struct deed *deed;
    struct move_result *result;
    struct difference *legs; /* to carry over to the project, one after the other */
    size_t length;
};

static void route_drop(struct route *route) {
    free(route->legs);
}

static void add_leg(struct route *route, struct oid from, struct oid to) {
    route->legs = xgrow(route->legs, route->length, sizeof *route->legs);
    route->legs[route->length++] = (struct difference){from, to};
}

static void add_way_back(struct route *route) {
    const struct indices *of = &route->deed->of;

    for (size_t i = of->count; i-- > 0;) {
        const struct deed *deed = &route->ledger->entries[of->items[i]].deed;
        add_leg(route, deed->difference.after, deed->difference.before);
    }
}

/* Undo. */

static bool can_be_undone(const struct ledger_entry *entry) {
    return entry->stands && entry->deed.kind != DEED_UNDO;
}

static struct indices undoable_from(const struct ledger *ledger, size_t first) {
    struct indices found = {0};

    for (size_t i = first; i < ledger->count; i++) {
        if (can_be_undone(&ledger->entries[i])) {
            indices_add(&found, i);
        }
    }
    return found;
}

/* The last turn or move, and the one before it for as long as they come to nothing. */
static int choose_latest(struct route *route, struct err *e) {
    struct indices *of = &route->deed->of;
    struct difference sum = {0};

    for (size_t i = route->ledger->count; i-- > 0 && difference_is_empty(&sum);) {
        const struct ledger_entry *entry = &route->ledger->entries[i];
        if (can_be_undone(entry)) {
            i = entry->deed.kind == DEED_STEP ? entry->turn : i;
            indices_drop(of);
            *of = undoable_from(route->ledger, i);
            if (tally_steps(route->vault, route->ledger, of, &sum, e) < 0) {
                return e->code;
            }
        }
    }
    return 0;
}

static bool is_within_turn(const struct ledger *ledger, const struct indices *steps, size_t turn) {
    for (size_t i = 0; i < steps->count; i++) {
        if (ledger->entries[steps->items[i]].turn != turn) {
            return false;
        }
    }
    return true;
}

/* The applies that brought nothing else, or failing those its steps. */
static struct indices undoable_of_turn(const struct ledger *ledger, size_t turn) {
    SCOPED(indices) struct indices applies = {0};
    SCOPED(indices) struct indices steps = {0};

    for (size_t i = turn; i < ledger->count; i++) {
        const struct ledger_entry *entry = &ledger->entries[i];
        if (entry->deed.kind == DEED_APPLY && entry->stands &&
            is_within_turn(ledger, &entry->deed.of, turn)) {
            indices_add(&applies, i);
        } else if (entry->turn == turn && entry->place == PLACE_LANDED) {
            indices_add(&steps, i);
        }
    }
    struct indices *chosen = applies.count > 0 ? &applies : &steps;
    return (struct indices){mem_take(&chosen->items), chosen->count};
}

static int explain_no_undo(const struct ledger *ledger, struct err *e) {
    return err_set(e, MOVE_NOTHING, "there is nothing to undo: conversation %s %s", ledger->id,
                   ledger_is_waiting(ledger) ? "worked on a copy, and that is not applied"
                   : ledger_latest(ledger, DEED_UNDO)
                       ? "has been undone. To bring it back: hutch undo --redo"
                       : "changed nothing");
}

static int choose_undo(struct route *route, struct err *e) {
    const struct ledger_entry *entries = route->ledger->entries;
    const struct indices *of = &route->deed->of;

    if (route->move->turn) {
        route->deed->of = undoable_of_turn(route->ledger, *route->move->turn);
    } else if (route->move->all) {
        route->deed->of = undoable_from(route->ledger, 0);
    } else if (choose_latest(route, e) < 0) {
        return e->code;
    }
    if (of->count == 0) {
        return explain_no_undo(route->ledger, e);
    }
    for (size_t i = 0; i < of->count; i++) {
        route->result->is_unsure |= (entries[of->items[i]].deed.flags & DEED_UNSURE) != 0;
    }
    const struct ledger_entry *first = &entries[*of->items];
    if (first->deed.flags & DEED_AUTOMATIC) {
        first = &entries[*first->deed.of.items];
    }
    route->result->is_of_turns = first->deed.kind == DEED_STEP;
    add_way_back(route);
    return 0;
}

/* Redo. */

static int choose_redo(struct route *route, struct err *e) {
    for (size_t i = route->ledger->count; i-- > 0;) {
        const struct ledger_entry *entry = &route->ledger->entries[i];
        if (entry->stands && entry->deed.kind == DEED_UNDO) {
            indices_add(&route->deed->of, i);
            add_way_back(route);
            return 0;
        }
    }
    return err_set(e, MOVE_NOTHING, "there is no undo of conversation %s to take back",
                   route->ledger->id);
}

/* Apply. */

static int check_paths(struct route *route, struct err *e) {
    const struct strv *paths = route->move->paths;
    SCOPED(changes) struct changes changes = {0};
    SCOPED(indices) struct indices steps = ledger_steps(route->ledger, 0, ~PLACES(PLACE_NONE));

    if (tally_changes(route->vault, route->ledger, &steps, paths, &changes, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < paths->count; i++) {
        size_t k = 0;
        while (k < changes.count && !path_within(changes.items[k].path, paths->items[i])) {
            k++;
        }
        if (k == changes.count) {
            return err_set(e, -ENOENT,
                           "conversation %s changed nothing at %s, so nothing was written. See "
                           "`hutch diff --stat %s`",
                           route->ledger->id, paths->items[i], route->ledger->id);
        }
    }
    return 0;
}

static int narrow(struct route *route, struct difference *work, struct err *e) {
    SCOPED(merge_report) struct merge_report report = {0};
    struct merge chosen = {work->before, work->after, work->before, route->move->paths};
    struct difference *part = &route->deed->part;

    part->before = work->before;
    if (merge_trees(route->vault, &chosen, &part->after, &report, e) < 0) {
        return e->code;
    }
    SCOPED(changes) struct changes rest = {0};
    if (tree_compare(route->vault, &part->after, &work->after, &rest, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < rest.count; i++) {
        if (rest.items[i].before.kind != NODE_OMITTED && rest.items[i].after.kind != NODE_OMITTED) {
            route->deed->flags |= DEED_PARTIAL;
        }
    }
    return 0;
}

static int choose_apply(struct route *route, struct err *e) {
    const struct move *move = route->move;
    struct deed *deed = route->deed;
    struct difference work;

    deed->flags |= move->is_automatic ? DEED_AUTOMATIC : 0;
    deed->of = ledger_steps(
        route->ledger, 0, PLACES(PLACE_WAITING) | (move->is_automatic ? 0 : PLACES(PLACE_UNDONE)));
    if (move->paths && check_paths(route, e) < 0) {
        return e->code;
    }
    if (deed->of.count == 0) {
        return err_set(
            e, MOVE_NOTHING, "there is nothing to apply: conversation %s %s", route->ledger->id,
            ledger_latest(route->ledger, DEED_STEP) ? "has no changes that are not in the project"
                                                    : "changed nothing");
    }
    if (tally_rest(route->vault, route->ledger, &deed->of, &work, e) < 0 ||
        (move->paths && narrow(route, &work, e) < 0)) {
        return e->code;
    }
    add_leg(route, work.before, work.after);
    return 0;
}

/* All three. */

/* Leg by leg, so that what the user did between two steps stays. */
static int travel(struct route *route, bool force, struct merge_report *report, struct err *e) {
    struct difference *made = &route->deed->difference;

    made->after = made->before;
    for (size_t i = 0; i < route->length; i++) {
        struct merge merge = {route->legs[i].before,
                              route->legs[i].after,
                              made->after,
                              route->move->paths,
                              force,
                              .clears_special = route->move->kind == DEED_UNDO};
        if (merge_trees(route->vault, &merge, &made->after, report, e) < 0) {
            return e->code;
        }
    }
    return 0;
}

/* Finds which of the conflicts force has overwritten, and which are `stuck`: beyond even its reach.
 * Any other was in conflict only on the way: it is already as the last leg would leave it, or the
 * conversation itself made it too large to store. */
static int sort_conflicts(struct route *route, const struct merge_report *gentle,
                          const struct merge_report *forced, struct strv *stuck, struct err *e) {
    const struct difference *made = &route->deed->difference;

    for (size_t i = 0; i < gentle->conflicts.count; i++) {
        const char *path = gentle->conflicts.items[i];
        struct node before, after;
        if (strv_has(&forced->skipped, path)) {
            if (!strv_has(&gentle->skipped, path)) {
                strv_add(stuck, path);
            }
        } else if (tree_find(route->vault, &made->before, path, &before, e) < 0 ||
                   tree_find(route->vault, &made->after, path, &after, e) < 0) {
            return e->code;
        } else if (!node_equal(&before, &after) || before.kind == NODE_FOLDER) {
            strv_add(&route->result->overwritten, path);
        }
    }
    return 0;
}

static int merge_all(struct route *route, struct err *e) {
    SCOPED(merge_report) struct merge_report gentle = {0};
    SCOPED(merge_report) struct merge_report forced = {0};
    SCOPED(strv) struct strv stuck = {0};
    struct move_result *result = route->result;

    if (travel(route, false, &gentle, e) < 0 ||
        (gentle.conflicts.count > 0 && (travel(route, true, &forced, e) < 0 ||
                                        sort_conflicts(route, &gentle, &forced, &stuck, e) < 0))) {
        return e->code;
    }
    if (!route->move->force && result->overwritten.count + stuck.count > 0) {
        strv_add_all(&result->conflicts, &result->overwritten);
        strv_add_all(&result->conflicts, &stuck);
        strv_sort(&result->conflicts);
        strv_drop(&result->overwritten);
        return err_set(e, MOVE_CONFLICT, "the project has other changes in the same places");
    }
    strv_add_all(&result->skipped, gentle.conflicts.count > 0 ? &forced.skipped : &gentle.skipped);
    route->deed->flags |= result->overwritten.count > 0 ? DEED_FORCED : 0;
    return 0;
}

static int doubt_undo(struct route *route, struct err *e) {
    const struct ledger_entry *entries = route->ledger->entries;
    const struct indices *of = &route->deed->of;
    struct move_result *result = route->result;
    SCOPED(changes) struct changes ways_back = {0};

    for (size_t i = 0; i < route->length; i++) {
        const struct difference *leg = &route->legs[i];
        if (tree_compare(route->vault, &leg->before, &leg->after, &ways_back, e) < 0) {
            return e->code;
        }
    }
    doubt_find_rivals(route->vault, route->ledger, of, &result->rivals);
    doubt_find_only_copies(vault_project(route->vault), &result->changes, &ways_back,
                           entries[entries[*of->items].turn].deed.time_ms,
                           route->move->force ? &result->overwritten : &result->conflicts);
    if (result->conflicts.count > 0) {
        return err_set(e, MOVE_CONFLICT,
                       "these were moved here from a path that snapshots leave out, so undo would "
                       "delete the only copy; move them back first");
    }
    return 0;
}

int route_plan(struct latches *latches, const struct ledger *ledger, const struct move *move,
               const struct cancel *cancel, struct deed *deed, struct move_result *result,
               struct err *e) {
    SCOPED(route) struct route route = {latches->vault, ledger, move, deed, result};
    struct difference *made = &deed->difference;

    deed->kind = move->kind;
    deed->time_ms = clock_wall_ms();
    int r = move->kind == DEED_APPLY  ? choose_apply(&route, e)
            : move->kind == DEED_UNDO ? choose_undo(&route, e)
                                      : choose_redo(&route, e);
    if (r < 0 || present_take(latches, ledger, &deed->of, cancel, &made->before, e) < 0 ||
        merge_all(&route, e) < 0) {
        return e->code;
    }
    result->difference = *made;
    if (tree_compare(route.vault, &made->before, &made->after, &result->changes, e) < 0) {
        return e->code;
    }
    return move->kind == DEED_UNDO ? doubt_undo(&route, e) : 0;
}
