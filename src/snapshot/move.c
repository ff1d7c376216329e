#include "snapshot/move.h"

#include "core/fd.h"
#include "core/mem.h"
#include "snapshot/merge/landing.h"
#include "snapshot/obeyed.h"
#include "snapshot/present.h"
#include "snapshot/route.h"

/* Another command lets go of a ledger soon, and a turn does not. */
#define HOLD_PATIENCE_MS 500

void move_result_drop(struct move_result *result) {
    free(result->id);
    changes_drop(&result->changes);
    strv_drop(&result->conflicts);
    strv_drop(&result->overwritten);
    strv_drop(&result->skipped);
    strv_drop(&result->obeyed);
    strv_drop(&result->rivals);
    *result = (struct move_result){0};
}

/* A move that was cut short. The journal's note has the deed that it was going to add. */
struct stub {
    char *id;
    struct deed deed;
    struct ledger *ledger; /* NULL if it has been removed since */
};

static void stub_drop(struct stub *stub) {
    free(stub->id);
    deed_drop(&stub->deed);
    ledger_drop(&stub->ledger);
}

static char *note_of(const struct ledger *ledger, const struct deed *deed) {
    struct buf text = BUF_INIT(SIZE_MAX / 2);
    SCOPED(json) json_t *json = deed_to_json(deed);

    json_object_set_new(json, "conversation", json_text_of(ledger->id));
    json_write(&text, json);
    return buf_take(&text);
}

static bool is_recorded(const struct stub *stub) {
    for (size_t i = 0; stub->ledger && i < stub->ledger->count; i++) {
        const struct deed *deed = &stub->ledger->entries[i].deed;
        if (deed->kind == stub->deed.kind && deed->time_ms == stub->deed.time_ms &&
            oid_equal(&deed->difference.after, &stub->deed.difference.after)) {
            return true;
        }
    }
    return false;
}

/* Under the landing's lock. Returns 1 with a stub, or 0. */
static int find_stub(struct vault *vault, struct stub *stub, struct err *e) {
    SCOPED(landing) struct landing landing = {0};
    SCOPED(json) json_t *json = NULL;

    int r = landing_find(vault, &landing, e);
    if (r <= 0) {
        return r;
    }
    if (!landing.note || json_parse(span_of(landing.note), &json, e) < 0 ||
        !deed_from_json(json, &stub->deed)) {
        return err_set(e, -EBADMSG, "the journal in %s is damaged", vault_folder(vault));
    }
    stub->id = xstrdup(json_get_text(json, "conversation"));
    r = ledger_open(vault, stub->id, VAULT_EXISTING, &stub->ledger, e);
    if (r < 0 && r != -ENOENT) {
        return r;
    }
    return is_recorded(stub) ? landing_close(vault, e) : 1;
}

static int explain_stub(const struct stub *stub, struct err *e) {
    static const char *const commands[] = {
        [DEED_APPLY] = "apply", [DEED_UNDO] = "undo", [DEED_REDO] = "undo --redo"};
    enum deed_kind kind = stub->deed.kind;

    return err_set(e, -EINPROGRESS,
                   "`hutch %s` of conversation %s was interrupted, so the project is half changed. "
                   "`hutch %s` finishes it, and `hutch %s` takes it back",
                   commands[kind], stub->id, commands[kind],
                   commands[kind == DEED_UNDO ? DEED_REDO : DEED_UNDO]);
}

static int refuse_stub(struct vault *vault, struct err *e) {
    SCOPED(stub) struct stub stub = {0};

    int r = find_stub(vault, &stub, e);
    return r > 0 ? explain_stub(&stub, e) : r;
}

int move_check(struct vault *vault, struct err *e) {
    SCOPED(landing) struct landing landing = {0};

    int r = landing_find(vault, &landing, e);
    if (r <= 0) {
        return r;
    }
    SCOPED(fd) int lock = landing_lock(vault, e); /* it may only be under way */
    return lock < 0 ? lock : refuse_stub(vault, e);
}

static int hold(struct vault *vault, struct ledger *ledger, const struct cancel *cancel,
                struct err *e) {
    if (ledger_hold(ledger, clock_deadline_ms(HOLD_PATIENCE_MS), cancel, e) < 0) {
        return e->code;
    }
    return present_settle(vault, ledger, cancel, e);
}

static int resume(struct vault *vault, const struct stub *stub, bool force,
                  struct move_result *result, struct err *e) {
    const struct difference *meant = &stub->deed.difference;
    bool finishes = result->way == MOVE_FINISHED;

    result->difference = finishes ? *meant : (struct difference){meant->after, meant->before};
    if ((stub->ledger && hold(vault, stub->ledger, NULL, e) < 0) ||
        tree_compare(vault, &result->difference.before, &result->difference.after, &result->changes,
                     e) < 0 ||
        landing_resume(vault, finishes ? LANDING_FINISH : LANDING_TAKE_BACK, force,
                       force ? &result->skipped : &result->conflicts, e) < 0 ||
        (finishes && stub->ledger && ledger_add(stub->ledger, &stub->deed, e) < 0)) {
        return e->code;
    }
    if (finishes && stub->deed.kind != DEED_UNDO) {
        obeyed_find(vault_project(vault), &(struct strv){0}, &result->changes, &result->obeyed);
    }
    return landing_close(vault, e);
}

int move_resume(struct vault *vault, const char *id, const struct move *move,
                struct move_result *result, struct err *e) {
    SCOPED(stub) struct stub stub = {0};
    SCOPED(fd) int lock = landing_lock(vault, e);

    int r = lock < 0 ? lock : find_stub(vault, &stub, e);
    if (r <= 0) {
        return r;
    }
    if (move->dry_run || (id && !span_starts(span_of(stub.id), id))) {
        return explain_stub(&stub, e);
    }
    bool is_same_way = (move->kind == DEED_UNDO) == (stub.deed.kind == DEED_UNDO);
    result->id = xstrdup(stub.id);
    result->kind = stub.deed.kind;
    result->way = is_same_way ? MOVE_FINISHED : MOVE_TAKEN_BACK;
    return resume(vault, &stub, move->force, result, e) < 0 ? e->code : 1;
}

static int land(struct latches *latches, struct ledger *ledger, const struct deed *deed,
                struct move_result *result, struct err *e) {
    SCOPED(landing)
    struct landing landing = {deed->difference.before, deed->difference.after,
                              note_of(ledger, deed)};
    struct vault *vault = latches->vault;
    struct err stub;

    if (latches_open_in(latches, &landing.from, e) == 0 &&
        latches_open_in(latches, &landing.to, e) == 0 && vault_flush(vault, e) == 0 &&
        landing_run(vault, &landing, &result->conflicts, e) == 0) {
        latches_follow(latches, &deed->difference.after);
        if (ledger_add(ledger, deed, e) == 0) {
            return landing_close(vault, e);
        }
    }
    result->is_blocked = result->conflicts.count > 0;
    return refuse_stub(vault, &stub) == -EINPROGRESS
               ? err_set(e, stub.code, "%s. %s", e->msg, stub.msg)
               : e->code;
}

static int make(struct vault *vault, struct ledger *ledger, const struct move *move,
                const struct cancel *cancel, struct move_result *result, struct err *e) {
    SCOPED(deed) struct deed deed = {0};
    SCOPED(latches) struct latches latches = {vault};
    bool brings = move->kind != DEED_UNDO;

    if (route_plan(&latches, ledger, move, cancel, &deed, result, e) < 0) {
        return e->code;
    }
    if (brings) {
        obeyed_find(vault_project(vault), &move->configs, &result->changes, &result->obeyed);
    }
    if (move->is_automatic && result->obeyed.count > 0) {
        return err_set(e, -EPERM, "git or hutch would obey some of them on this machine");
    }
    if (move->dry_run) {
        return 0;
    }
    if (land(&latches, ledger, &deed, result, e) < 0) {
        return e->code;
    }
    if (brings) {
        obeyed_find(vault_project(vault), &move->configs, &result->changes, &result->obeyed);
    }
    return 0;
}

int move_make(struct vault *vault, struct ledger *ledger, const struct move *move,
              const struct cancel *cancel, struct move_result *result, struct err *e) {
    SCOPED(fd) int lock = landing_lock(vault, e);
    bool was_held = ledger->is_held;

    result->id = xstrdup(ledger->id);
    result->kind = move->kind;
    int r = lock < 0 ? lock : refuse_stub(vault, e);
    r = r < 0 || was_held ? r : hold(vault, ledger, cancel, e);
    r = r < 0 ? r : make(vault, ledger, move, cancel, result, e);
    if (!was_held) {
        ledger_release(ledger);
    }
    return r;
}
