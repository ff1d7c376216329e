#include "session/changes.h"

#include "core/file.h"
#include "core/mem.h"
#include "git/path.h"
#include "snapshot/present.h"
#include "snapshot/tally.h"
#include "store/catalog.h"

/* A conversation. With no ledger it changed nothing that is known. */
struct subject {
    char *id;
    struct vault *vault;
    struct ledger *ledger;
};

static void subject_drop(struct subject *subject) {
    free(mem_take(&subject->id));
    ledger_drop(&subject->ledger);
    vault_drop(&subject->vault);
}

static int open_vault(const char *project, struct subject *subject, struct strv *ids,
                      struct err *e) {
    vault_drop(&subject->vault);
    int r = vault_open(project, VAULT_EXISTING, &subject->vault, e);
    return r == -ENOENT ? 0 : r < 0 ? r : ledger_list(subject->vault, ids, e);
}

static int find_stored(const struct changes_request *request, json_t **summary, struct err *e) {
    SCOPED(store) struct store *store = NULL;

    int r = store_open(STORE_READ, NULL, request->notifier, &store, e);
    return r < 0 ? r : catalog_find(store, request->id, request->project, summary, e);
}

/* By id. */

static int search_project(const char *project, const char *prefix, struct subject *subject,
                          struct err *e) {
    SCOPED(strv) struct strv ids = {0};

    if (open_vault(project, subject, &ids, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < ids.count && *prefix; i++) {
        if (strncasecmp(ids.items[i], prefix, strlen(prefix)) != 0) {
            continue;
        }
        if (subject->id) {
            return err_set(e, -EINVAL, "\"%s\" could be %s or %s; give more of the id", prefix,
                           subject->id, ids.items[i]);
        }
        subject->id = xstrdup(ids.items[i]);
    }
    return 0;
}

/* The start of an id could mean anything elsewhere, so there it must be whole. */
static int search_projects(const char *first, const char *prefix, struct subject *subject,
                           struct err *e) {
    SCOPED(strv) struct strv projects = {0};
    struct err ignored;

    if (search_project(first, prefix, subject, e) < 0 ||
        (!subject->id && vault_list(&projects, e) < 0)) {
        return e->code;
    }
    for (size_t i = 0; i < projects.count && !subject->id; i++) {
        if (search_project(projects.items[i], prefix, subject, &ignored) < 0 ||
            (subject->id && strcasecmp(subject->id, prefix) != 0)) {
            subject_drop(subject);
        }
    }
    if (!subject->id) {
        subject_drop(subject);
    }
    return 0;
}

int changes_find_id(const char *project, const char *prefix, char **out, struct err *e) {
    SCOPED(subject) struct subject subject = {0};

    if (search_projects(project, prefix, &subject, e) < 0) {
        return e->code;
    }
    *out = mem_take(&subject.id);
    return *out ? 0
                : err_set(e, -ENOENT,
                          "no conversation has the id \"%.60s\". See `hutch session list --all`",
                          prefix);
}

static int find_named(const struct changes_request *request, struct subject *subject,
                      struct err *e) {
    SCOPED(json) json_t *summary = NULL;

    if (search_projects(request->project, request->id, subject, e) < 0) {
        return e->code;
    }
    if (subject->id) {
        return ledger_open(subject->vault, subject->id, VAULT_EXISTING, &subject->ledger, e);
    }
    int r = find_stored(request, &summary, e);
    if (r == -ENOENT) {
        return err_set(e, r,
                       "no conversation has the id \"%.60s\". See `hutch session list --all`; "
                       "paths go after --",
                       request->id);
    }
    if (r < 0) {
        return r;
    }
    const char *id = json_get_text(summary, "id"), *project = json_get_text(summary, "project");
    if (strcasecmp(id, request->id) != 0 && strcmp(project, request->project) != 0) {
        return err_set(e, -ENOENT, "conversation %s is of %s; give its whole id", id, project);
    }
    subject->id = xstrdup(id);
    return 0;
}

/* The latest. */

/* When the conversation last did something. A move counts only for the one that takes it back. */
static int64_t recency_ms(const struct ledger *ledger, enum deed_kind purpose) {
    for (size_t i = ledger->count; i-- > 0;) {
        const struct ledger_entry *entry = &ledger->entries[i];
        bool is_undo = entry->deed.kind == DEED_UNDO;

        if (purpose == DEED_REDO         ? is_undo && entry->stands
            : deed_is_move(&entry->deed) ? purpose == DEED_UNDO && !is_undo && entry->stands
                                         : true) {
            return entry->deed.time_ms;
        }
    }
    return 0;
}

static int64_t parse_time_ms(const char *iso) {
    struct tm parts = {0};
    const char *rest = strptime(iso, "%Y-%m-%dT%H:%M:%S.", &parts);

    return rest ? (int64_t)timegm(&parts) * 1000 + strtol(rest, NULL, 10) : 0;
}

/* One that changed nothing has no ledger, and must not pass for the one before it. */
static int prefer_stored(const struct changes_request *request, int64_t latest_ms,
                         struct subject *subject, struct err *e) {
    SCOPED(json) json_t *summary = NULL;

    if (find_stored(request, &summary, e) < 0 ||
        parse_time_ms(json_get_text(summary, "updated")) < latest_ms) {
        return 0;
    }
    const char *id = json_get_text(summary, "id");
    free(subject->id);
    subject->id = xstrdup(id);
    ledger_drop(&subject->ledger);
    int r =
        subject->vault ? ledger_open(subject->vault, id, VAULT_EXISTING, &subject->ledger, e) : 0;
    return r == -ENOENT ? 0 : r;
}

static int find_latest(const struct changes_request *request, enum deed_kind purpose,
                       struct subject *subject, struct err *e) {
    SCOPED(strv) struct strv ids = {0};
    int64_t latest_ms = 0;

    if (open_vault(request->project, subject, &ids, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < ids.count; i++) {
        SCOPED(ledger) struct ledger *ledger = NULL;
        if (ledger_open(subject->vault, ids.items[i], VAULT_EXISTING, &ledger, e) < 0) {
            return e->code;
        }
        if (recency_ms(ledger, purpose) > latest_ms) {
            latest_ms = recency_ms(ledger, purpose);
            free(subject->id);
            ledger_drop(&subject->ledger);
            subject->id = xstrdup(ledger->id);
            subject->ledger = mem_take(&ledger);
        }
    }
    if ((purpose != DEED_REDO || !subject->id) &&
        prefer_stored(request, latest_ms, subject, e) < 0) {
        return e->code;
    }
    return subject->id ? 0
                       : err_set(e, -ENOENT,
                                 "no conversation is known for %s. Run this in the project's "
                                 "folder, or name that with -w",
                                 request->project);
}

static int find(const struct changes_request *request, enum deed_kind purpose,
                struct subject *subject, struct err *e) {
    int r =
        request->id ? find_named(request, subject, e) : find_latest(request, purpose, subject, e);

    if (r == 0 && subject->ledger && strcmp(vault_project(subject->vault), request->project) != 0) {
        notify(request->notifier, NOTICE_INFO, "conversation %s is of %s", subject->id,
               vault_project(subject->vault));
    }
    return r;
}

/* Seeing. */

void changes_view_drop(struct changes_view *view) {
    free(view->id);
    vault_drop(&view->vault);
    changes_drop(&view->changes);
}

/* If it is held, its last calls are still running. */
static int settle(const struct subject *subject, struct err *e) {
    int r = ledger_hold(subject->ledger, 0, NULL, e);

    r = r < 0 ? r : present_settle(subject->vault, subject->ledger, NULL, e);
    ledger_release(subject->ledger);
    return r == -EBUSY ? 0 : r;
}

int changes_show(const struct changes_request *request, const struct strv *paths, bool all,
                 struct changes_view *view, struct err *e) {
    SCOPED(subject) struct subject subject = {0};
    unsigned places = PLACES(PLACE_LANDED) | PLACES(PLACE_WAITING);

    if (find(request, DEED_STEP, &subject, e) < 0 || (subject.ledger && settle(&subject, e) < 0)) {
        return e->code;
    }
    if (subject.vault && move_check(subject.vault, e) < 0) {
        notify(request->notifier, NOTICE_INFO, "%s", e->msg);
    }
    view->id = mem_take(&subject.id);
    if (!subject.ledger) {
        return 0;
    }
    SCOPED(indices) struct indices undone = ledger_steps(subject.ledger, 0, PLACES(PLACE_UNDONE));
    SCOPED(indices)
    struct indices steps =
        ledger_steps(subject.ledger, 0, all ? places | PLACES(PLACE_UNDONE) : places);
    view->vault = mem_take(&subject.vault);
    view->is_waiting = ledger_is_waiting(subject.ledger);
    view->has_undone = undone.count > 0;
    return tally_changes(view->vault, subject.ledger, &steps, paths, &view->changes, e);
}

/* Moving. */

/* For one who has asked for the latest conversation, and may have meant another. */
static void point_to_earlier(const struct subject *subject, struct err *e) {
    SCOPED(strv) struct strv ids = {0};
    const char *found = NULL;
    int64_t latest_ms = 0;
    struct err ignored;

    if (!subject->vault || ledger_list(subject->vault, &ids, &ignored) < 0) {
        return;
    }
    for (size_t i = 0; i < ids.count; i++) {
        SCOPED(ledger) struct ledger *ledger = NULL;
        if (ledger_open(subject->vault, ids.items[i], VAULT_EXISTING, &ledger, &ignored) < 0) {
            continue;
        }
        SCOPED(indices) struct indices landed = ledger_steps(ledger, 0, PLACES(PLACE_LANDED));
        if (landed.count > 0 && recency_ms(ledger, DEED_UNDO) > latest_ms) {
            latest_ms = recency_ms(ledger, DEED_UNDO);
            found = ids.items[i];
        }
    }
    if (found && strcmp(found, subject->id) != 0) {
        err_set(e, e->code, "%s. To take back the latest one with changes: hutch undo %s", e->msg,
                found);
    }
}

static int make(const struct subject *subject, const struct move *move, struct move_result *result,
                struct err *e) {
    if (!subject->ledger) {
        result->id = xstrdup(subject->id);
        return err_set(e, MOVE_NOTHING,
                       "there is nothing to %s: conversation %s changed nothing, or its snapshots "
                       "were turned off or pruned",
                       deed_kind_name(move->kind), subject->id);
    }
    return move_make(subject->vault, subject->ledger, move, NULL, result, e);
}

int changes_move(const struct changes_request *request, const struct move *move,
                 struct move_result *result, struct err *e) {
    SCOPED(subject) struct subject subject = {0};

    if (find(request, move->kind, &subject, e) < 0) {
        return e->code;
    }
    const char *named = request->id ? subject.id : NULL;
    int r = subject.vault ? move_resume(subject.vault, named, move, result, e) : 0;
    if (r < 0 || (r > 0 && !move->paths)) {
        return MIN(r, 0);
    }
    if (r > 0) {
        /* These may be other paths than the ones that it was applying. */
        notify(request->notifier, NOTICE_INFO, "the interrupted %s is %s",
               deed_kind_name(result->kind),
               result->way == MOVE_FINISHED ? "finished" : "taken back");
        changes_drop(&result->changes);
        free(mem_take(&result->id));
        result->way = MOVE_MADE;
    }
    r = make(&subject, move, result, e);
    if (r == MOVE_NOTHING && move->kind == DEED_UNDO && !named) {
        point_to_earlier(&subject, e);
    }
    return r;
}

int changes_resolve_paths(const char *project, const struct strv *given, struct strv *out,
                          struct err *e) {
    bool is_whole = false;

    for (size_t i = 0; i < given->count; i++) {
        SCOPED(mem) char *path = git_path_join(project, given->items[i]);
        const char *rest = path_within(path, project);
        if (!rest || !*given->items[i]) {
            return err_set(e, -EINVAL, "\"%s\" is no path in the project, %s", given->items[i],
                           project);
        }
        is_whole |= !*rest;
        strv_add(out, rest + (*rest == '/'));
    }
    if (is_whole) {
        strv_drop(out);
    }
    return 0;
}
