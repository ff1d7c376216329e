#include "front/acp/stored.h"

#include "core/mem.h"
#include "front/acp/params.h"
#include "front/erasure.h"
#include "session/past.h"
#include "store/catalog.h"
#include "store/hold.h"

#define PAGE_SIZE 50

/* A cursor is the time and the id of a page's last session, so that it holds when others change. */
#define TIME_SHAPE "0000-00-00T00:00:00.000Z"

static bool is_cursor(const char *text) {
    for (const char *shape = TIME_SHAPE "/"; *shape; shape++, text++) {
        if (*shape == '0' ? *text < '0' || *text > '9' : *text != *shape) {
            return false;
        }
    }
    return *text != '\0';
}

static size_t find_page(const json_t *summaries, const char *cursor) {
    size_t first = 0;

    for (size_t i = 0; cursor && i < json_array_size(summaries); i++) {
        const json_t *summary = json_array_get(summaries, i);
        int order = strncmp(json_get_text(summary, "updated"), cursor, strlen(TIME_SHAPE));
        if (order > 0 ||
            (order == 0 && strcmp(json_get_text(summary, "id"), cursor + sizeof TIME_SHAPE) == 0)) {
            first = i + 1;
        }
    }
    return first;
}

/* `cwd` is the editor's own spelling of their project, or NULL. */
static json_t *make_page(const json_t *summaries, size_t first, const char *cwd) {
    size_t count = json_array_size(summaries), end = MIN(first + PAGE_SIZE, count);
    json_t *sessions = json_array();
    const json_t *summary = NULL;

    for (size_t i = first; i < end; i++) {
        summary = json_array_get(summaries, i);
        json_array_append_new(sessions, json_pack("{s:s, s:s, s:s, s:s}", "sessionId",
                                                  json_get_text(summary, "id"), "cwd",
                                                  cwd ? cwd : json_get_text(summary, "project"),
                                                  "title", json_get_text(summary, "title"),
                                                  "updatedAt", json_get_text(summary, "updated")));
    }
    return json_pack("{s:o, s:o*}", "sessions", sessions, "nextCursor",
                     end < count ? json_sprintf("%s/%s", json_get_text(summary, "updated"),
                                                json_get_text(summary, "id"))
                                 : NULL);
}

static const json_t *given(const json_t *params, const char *key) {
    const json_t *value = json_object_get(params, key);

    return json_is_null(value) ? NULL : value;
}

int stored_list(const json_t *params, json_t **result, struct err *e) {
    const char *cursor = params_string(given(params, "cursor"));
    SCOPED(json) json_t *summaries = json_array();
    SCOPED(mem) char *cwd = NULL;

    if (given(params, "cursor") && !(cursor && is_cursor(cursor))) {
        return err_set(e, JSONRPC_INVALID_PARAMS, "cursor must be a nextCursor of an earlier list");
    }
    if (given(params, "cwd") && params_path(given(params, "cwd"), "cwd", &cwd, e) < 0) {
        return e->code;
    }
    SCOPED(mem) char *real = cwd ? realpath(cwd, NULL) : NULL;
    if (past_list(real ? real : cwd, NULL, summaries, e) < 0) {
        return e->code;
    }
    *result = make_page(summaries, find_page(summaries, cursor), cwd);
    return 0;
}

int stored_find(const char *id, json_t **summary, struct err *e) {
    SCOPED(store) struct store *store = NULL;

    int r = store_open(STORE_READ, NULL, NULL, &store, e);
    r = r < 0 ? r : catalog_find(store, id, NULL, summary, e);
    return r == -ENOENT ? 0 : r;
}

int stored_remove(const char *id, struct err *e) {
    SCOPED(store) struct store *store = NULL;
    SCOPED(json) json_t *summary = NULL;

    if (stored_find(id, &summary, e) < 0) {
        return e->code;
    }
    if (!summary) {
        return erasure_remove(NULL, id, e); /* one that was not stored may still have snapshots */
    }
    if (store_open(STORE_CHANGE, NULL, NULL, &store, e) < 0 || hold_take(store, id, e) < 0 ||
        erasure_remove(store, id, e) < 0) {
        return e->code;
    }
    return catalog_purge(store, e) < 0 ? err_wrap(e, "it is removed, but traces may be left") : 0;
}
