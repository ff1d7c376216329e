#include "store/scribe.h"

#include "core/mem.h"
#include "store/gallery.h"

#define BODY_MAX (900 * MIB) /* SQLite takes a row of 10^9 bytes */

struct scribe_entry {
    int64_t time_ms;
    struct usage usage;
    json_t *body;
};

/* One transaction. The scribe learns of it only once it is committed. */
struct writing {
    const struct scribe *scribe;
    int64_t run;
    const char *status, *error; /* NULL while the prompt is worked on */
};

static void forget_waiting(struct scribe *scribe) {
    while (scribe->waiting_count > 0) {
        json_decref(scribe->waiting[--scribe->waiting_count].body);
    }
    free(mem_take(&scribe->waiting));
}

void scribe_drop(struct scribe *scribe) {
    forget_waiting(scribe);
    free(scribe->title);
    free(scribe->project);
    free(scribe->model);
    free(scribe->runtime);
    free(scribe->image);
    free(scribe->system_prompt);
    json_decref(scribe->tools);
}

static int write_run(struct writing *writing, struct err *e) {
    static const char put_conversation[] =
        "INSERT INTO conversation (id, created_ms, updated_ms, project, model, runtime, image,"
        " title) VALUES (?1, ?2, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (id) DO UPDATE"
        " SET project = ?3, model = ?4, runtime = ?5, image = ?6, status = NULL";
    static const char next_number[] =
        "SELECT coalesce(max(number), 0) + 1 AS number FROM run WHERE conversation = ?1";
    static const char put_run[] =
        "INSERT INTO run (conversation, started_ms, project, model, runtime, image, number,"
        " hutch_version, system_prompt, tools) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)";
    const struct scribe *s = writing->scribe;
    struct database *db = &s->store->db;
    SCOPED(buf) struct buf tools = BUF_INIT(BODY_MAX);
    SCOPED(json) json_t *next = NULL;

#define SETTING                                                                                 \
    SQL_TEXT(s->id), SQL_NUMBER(s->waiting->time_ms), SQL_TEXT(s->project), SQL_TEXT(s->model), \
        SQL_TEXT(s->runtime), SQL_TEXT(s->image)
    if (database_run(db, SQL(put_conversation, SETTING, SQL_TEXT(s->title)), NULL, e) < 0 ||
        database_get(db, SQL(next_number, SQL_TEXT(s->id)), &next, e) < 0) {
        return e->code;
    }
    writing->run = (int64_t)json_get_count(next, "number");
    json_write(&tools, s->tools);
    return database_run(db,
                        SQL(put_run, SETTING, SQL_NUMBER(writing->run), SQL_TEXT(HUTCH_VERSION),
                            SQL_TEXT(s->system_prompt), SQL_TEXT(buf_text(&tools))),
                        NULL, e);
#undef SETTING
}

static int render_body(const struct scribe *scribe, json_t *body, struct buf *out, struct err *e) {
    SCOPED(json) json_t *stored = NULL;

    if (gallery_put(scribe->store, scribe->id, body, &stored, e) < 0) {
        return e->code;
    }
    return json_write(out, stored)
               ? 0
               : err_set(e, STORE_FAILED,
                         "a message of over %zu MiB cannot be stored; pass --no-store",
                         BODY_MAX / MIB);
}

static int write_entry(const struct writing *writing, const struct scribe_entry *entry,
                       struct err *e) {
    static const char put_entry[] =
        "INSERT INTO entry (conversation, time_ms, requests, request_tokens, response_tokens,"
        " cached_tokens, run, type, body, number) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9,"
        " (SELECT coalesce(max(number), 0) + 1 FROM entry WHERE conversation = ?1))";
    static const char add_to_sums[] =
        "UPDATE conversation SET updated_ms = ?2, requests = requests + ?3,"
        " request_tokens = request_tokens + ?4, response_tokens = response_tokens + ?5,"
        " cached_tokens = cached_tokens + ?6, messages = messages + ?7 WHERE id = ?1";
    struct database *db = &writing->scribe->store->db;
    const struct usage *usage = &entry->usage;
    bool is_message = json_is_object(entry->body);
    const char *type = is_message                   ? ENTRY_MESSAGE
                       : json_is_array(entry->body) ? ENTRY_COMPACTION
                                                    : ENTRY_REWIND;
    SCOPED(buf) struct buf text = BUF_INIT(BODY_MAX);

    if (render_body(writing->scribe, entry->body, &text, e) < 0) {
        return e->code;
    }
#define FIGURES                                                                             \
    SQL_TEXT(writing->scribe->id), SQL_NUMBER(entry->time_ms), SQL_NUMBER(usage->requests), \
        SQL_NUMBER(usage->request_tokens), SQL_NUMBER(usage->response_tokens),              \
        SQL_NUMBER(usage->cached_tokens)
    if (database_run(db,
                     SQL(put_entry, FIGURES, SQL_NUMBER(writing->run), SQL_TEXT(type),
                         SQL_TEXT(buf_text(&text))),
                     NULL, e) < 0) {
        return e->code;
    }
    return database_run(db, SQL(add_to_sums, FIGURES, SQL_NUMBER(is_message)), NULL, e);
#undef FIGURES
}

static int write_status(const struct writing *writing, struct err *e) {
    static const char of_run[] =
        "UPDATE run SET status = ?2, error = ?3, ended_ms = CASE WHEN ?2 NOTNULL THEN ?4 END"
        " WHERE conversation = ?1 AND number = ?5";
    static const char of_conversation[] = "UPDATE conversation SET status = ?2 WHERE id = ?1";
    struct database *db = &writing->scribe->store->db;
    struct sql_value id = SQL_TEXT(writing->scribe->id), status = SQL_TEXT(writing->status);

    if (database_run(db,
                     SQL(of_run, id, status, SQL_TEXT(writing->error), SQL_NUMBER(clock_wall_ms()),
                         SQL_NUMBER(writing->run)),
                     NULL, e) < 0) {
        return e->code;
    }
    return database_run(db, SQL(of_conversation, id, status), NULL, e);
}

static int write_all(void *context, struct err *e) {
    struct writing *writing = context;
    const struct scribe *scribe = writing->scribe;

    if (writing->run == 0 && write_run(writing, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < scribe->waiting_count; i++) {
        if (write_entry(writing, &scribe->waiting[i], e) < 0) {
            return e->code;
        }
    }
    return writing->status || scribe->has_status ? write_status(writing, e) : 0;
}

static int commit(struct scribe *scribe, const char *status, const char *error, struct err *e) {
    struct writing writing = {scribe, scribe->run, status, error};

    if (database_write(&scribe->store->db, write_all, &writing, e) < 0) {
        return e->code;
    }
    scribe->run = writing.run;
    scribe->has_status = status != NULL;
    forget_waiting(scribe);
    return 0;
}

int scribe_add(struct scribe *scribe, json_t *body, const struct usage *usage, struct err *e) {
    scribe->waiting = xgrow(scribe->waiting, scribe->waiting_count, sizeof *scribe->waiting);
    scribe->waiting[scribe->waiting_count++] = (struct scribe_entry){
        clock_wall_ms(), usage ? *usage : (struct usage){0}, json_incref(body)};
    return commit(scribe, NULL, NULL, e);
}

void scribe_change_model(struct scribe *scribe, const char *model) {
    free(scribe->model);
    scribe->model = xstrdup(model);
    scribe->run = 0;
}

int scribe_end(struct scribe *scribe, const char *status, const char *error, struct err *e) {
    return scribe->run > 0 || scribe->waiting_count > 0 ? commit(scribe, status, error, e) : 0;
}
