#include "snapshot/ledger_play.h"

#include "core/mem.h"

static void set_landed(struct ledger *ledger, size_t index, bool is_landed) {
    struct ledger_entry *entry = &ledger->entries[index];
    const struct deed *deed = &entry->deed;

    if (entry->place != PLACE_NONE) {
        entry->place = is_landed ? PLACE_LANDED : entry->fallback;
    }
    for (size_t i = 0; i < deed->of.count && !(deed->flags & DEED_PARTIAL); i++) {
        set_landed(ledger, deed->of.items[i], is_landed);
    }
}

static void set_standing(struct ledger *ledger, const struct indices *which, bool stands) {
    for (size_t i = 0; i < which->count; i++) {
        ledger->entries[which->items[i]].stands = stands;
        set_landed(ledger, which->items[i], stands);
    }
}

static void play_step(struct ledger *ledger, struct ledger_entry *step) {
    bool is_in_copy = step->deed.flags & DEED_IN_COPY;

    for (struct ledger_entry *earlier = ledger->entries; earlier < step; earlier++) {
        earlier->place = earlier->place == PLACE_UNDONE ? PLACE_ABANDONED : earlier->place;
    }
    step->stands = !is_in_copy;
    step->place = step->at_turn = is_in_copy ? PLACE_WAITING : PLACE_LANDED;
    step->fallback = is_in_copy ? PLACE_WAITING : PLACE_UNDONE;
}

/* A move that overwrote something stands in place of all that it brought, so that the next undo
 * gives that back. */
static void play_move(struct ledger *ledger, size_t index) {
    struct ledger_entry *move = &ledger->entries[index];
    const struct deed *deed = &move->deed;

    move->stands = deed->kind != DEED_REDO || (deed->flags & DEED_FORCED);
    if (deed->kind == DEED_UNDO) {
        set_standing(ledger, &deed->of, false);
        return;
    }
    set_landed(ledger, index, true);
    for (size_t i = 0; i < deed->of.count; i++) {
        struct ledger_entry *subject = &ledger->entries[deed->of.items[i]];
        if (deed->kind == DEED_REDO) {
            subject->stands = false;
        }
        if (!move->stands) {
            set_standing(ledger, &subject->deed.of, true);
        }
        if (deed->flags & DEED_AUTOMATIC) {
            subject->fallback = PLACE_UNDONE;
        }
    }
}

static bool fits(const struct ledger *ledger, const struct deed *deed) {
    for (size_t i = 0; i < deed->of.count; i++) {
        if (deed->of.items[i] >= ledger->count) {
            return false;
        }
    }
    return ledger->count > 0 || deed->kind == DEED_TURN;
}

bool ledger_play(struct ledger *ledger, const json_t *json) {
    struct deed deed = {0};
    size_t index = ledger->count;

    if (!deed_from_json(json, &deed) || !fits(ledger, &deed)) {
        deed_drop(&deed);
        return false;
    }
    ledger->entries = xgrow(ledger->entries, ledger->count++, sizeof *ledger->entries);
    struct ledger_entry *entry = &ledger->entries[index];
    *entry = (struct ledger_entry){deed, deed.kind == DEED_TURN ? index : entry[-1].turn};
    if (deed.kind == DEED_TURN && !(deed.flags & DEED_BY_USER)) {
        for (size_t i = 0; i < index; i++) {
            ledger->entries[i].at_turn = ledger->entries[i].place;
        }
    } else if (deed_is_move(&deed)) {
        play_move(ledger, index);
    } else if (deed.kind == DEED_STEP && !difference_is_empty(&deed.difference)) {
        play_step(ledger, entry);
    }
    return true;
}
