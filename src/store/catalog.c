#include "store/catalog.h"

#include "base/text.h"
#include "core/mem.h"
#include "store/hold.h"

#define CREATED CATALOG_TIME("created_ms") " AS created"
#define UPDATED CATALOG_TIME("updated_ms") " AS updated"
#define SELECT_SUMMARIES "SELECT *, " CREATED ", " UPDATED " FROM conversation"

#define PURGE_PATIENCE_MS 10000
#define PURGE_RETRY_MS 5

static json_int_t count_of(const json_t *row, const char *column) {
    return (json_int_t)json_get_count(row, column);
}

json_t *catalog_usage(const json_t *row) {
    json_int_t in = count_of(row, "request_tokens"), out = count_of(row, "response_tokens");

    return json_pack("{s:I, s:I, s:I, s:I, s:I}", "requests", count_of(row, "requests"),
                     "request_tokens", in, "response_tokens", out, "cached_tokens",
                     count_of(row, "cached_tokens"), "total_tokens", in + out);
}

json_t *catalog_sandbox(const json_t *row) {
    const char *image = json_get_text(row, "image"); /* an external sandbox has none */

    return json_pack("{s:s, s:s?}", "runtime", json_get_text(row, "runtime"), "image",
                     *image ? image : NULL);
}

static json_t *summarize(struct store *store, const json_t *row) {
    const char *id = json_get_text(row, "id"), *status = json_get_text(row, "status");

    /* clang-format off */
    return json_pack("{s:s, s:s, s:s, s:s, s:s, s:o, s:s, s:s, s:I, s:o}",
        "id", id,
        "title", json_get_text(row, "title"),
        "status", hold_is_anothers(store, id) ? "running" : *status ? status : CATALOG_KILLED,
        "project", json_get_text(row, "project"),
        "model", json_get_text(row, "model"),
        "sandbox", catalog_sandbox(row),
        "created", json_get_text(row, "created"),
        "updated", json_get_text(row, "updated"),
        "messages", count_of(row, "messages"),
        "usage", catalog_usage(row));
    /* clang-format on */
}

static int latest_first(const void *a, const void *b) {
    return strcmp(json_get_text(*(json_t *const *)b, "updated"),
                  json_get_text(*(json_t *const *)a, "updated"));
}

/* Sorted here, since with ORDER BY one damaged page would keep back every row. */
int catalog_list(struct store *store, const char *project, json_t *summaries, struct err *e) {
    SCOPED(json) json_t *rows = json_array();

    int r = database_run(&store->db,
                         project ? SQL(SELECT_SUMMARIES " WHERE project = ?1", SQL_TEXT(project))
                                 : SQL_PLAIN(SELECT_SUMMARIES),
                         rows, e);
    size_t count = json_array_size(rows);
    SCOPED(mem) json_t **sorted = xcalloc(count + 1, sizeof(json_t *));
    for (size_t i = 0; i < count; i++) {
        sorted[i] = json_array_get(rows, i);
    }
    qsort(sorted, count, sizeof(json_t *), latest_first);
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(summaries, summarize(store, sorted[i]));
    }
    return r;
}

int catalog_find(struct store *store, const char *prefix, const char *project, json_t **summary,
                 struct err *e) {
    static const char by_prefix[] =
        SELECT_SUMMARIES " WHERE id >= lower(?1) AND id < lower(?1) || '~' AND ?1 <> '' LIMIT 2";
    static const char latest[] =
        SELECT_SUMMARIES " WHERE project = ?1 ORDER BY updated_ms + 0 DESC, rowid DESC LIMIT 1";
    SCOPED(json) json_t *rows = json_array();

    if (database_run(&store->db,
                     prefix ? SQL(by_prefix, SQL_TEXT(prefix)) : SQL(latest, SQL_TEXT(project)),
                     rows, e) < 0) {
        return e->code;
    }
    const json_t *first = json_array_get(rows, 0), *second = json_array_get(rows, 1);
    if (second) {
        return err_set(e, -EINVAL, "\"%s\" could be %s or %s; give more of the id", prefix,
                       json_get_text(first, "id"), json_get_text(second, "id"));
    }
    if (!first && prefix) {
        return err_set(e, -ENOENT,
                       "no conversation has the id \"%.60s\". See `hutch session list --all`",
                       prefix);
    }
    if (!first) {
        return err_set(e, -ENOENT,
                       "no conversation is stored for %s. See `hutch session list --all`", project);
    }
    *summary = summarize(store, first);
    return 0;
}

int catalog_reserve(struct store *store, char *id, size_t size, struct err *e) {
    for (;; *id = '\0') {
        SCOPED(json) json_t *taken = NULL;

        if (!*id) {
            text_random_id(id, size);
        }
        int r = hold_take(store, id, e);
        if (r == 0) {
            r = database_get(&store->db,
                             SQL("SELECT id FROM conversation WHERE id = ?1", SQL_TEXT(id)), &taken,
                             e);
        }
        if (r != -EBUSY && !taken) {
            return r;
        }
    }
}

int catalog_remove(struct store *store, const char *id, struct err *e) {
    if (hold_take(store, id, e) < 0) {
        return e->code;
    }
    return database_run(&store->db, SQL("DELETE FROM conversation WHERE id = ?1", SQL_TEXT(id)),
                        NULL, e);
}

/* secure_delete wipes a row where it is, but not where it was before its page was last balanced. */
int catalog_purge(struct store *store, struct err *e) {
    struct database *db = &store->db;
    int64_t deadline_ms = clock_deadline_ms(PURGE_PATIENCE_MS);

    if (database_script(db, "VACUUM", e) < 0) {
        return e->code;
    }
    /* It waits for readers and writers, but not for another checkpoint. */
    while (clock_now_ms() < deadline_ms) {
        SCOPED(json) json_t *row = NULL;
        if (database_get(db, SQL_PLAIN("PRAGMA wal_checkpoint(TRUNCATE)"), &row, e) < 0) {
            return e->code;
        }
        if (json_get_count(row, "busy") == 0) {
            return 0;
        }
        if (cancel_sleep(db->cancel, PURGE_RETRY_MS, e) < 0) {
            return e->code;
        }
    }
    return err_set(e, STORE_FAILED, "another program is reading %s. End that one", db->path);
}
