#include "store/chronicle.h"

#include <inttypes.h>

#include "store/catalog.h"
#include "store/gallery.h"
#include "store/scribe.h"

/* For a SELECT from entry, in conversation ?1. */
#define WITH_REWINDS                                                             \
    "WITH rewind AS MATERIALIZED (SELECT CAST(body AS INTEGER) AS first, number" \
    " FROM entry WHERE conversation = ?1 AND type = 'rewind') "
#define IS_REWOUND \
    "EXISTS (SELECT 1 FROM rewind WHERE entry.number BETWEEN first AND rewind.number - 1)"

static bool restore_message(struct gallery *gallery, json_t *stored) {
    SCOPED(message) struct message message = {0};
    struct err ignored;

    return gallery_fill(gallery, stored) && message_from_json(stored, &message, &ignored) == 0;
}

/* The messages of a row, always as an array; NULL if it is damaged. */
static json_t *parse_body(struct gallery *gallery, const json_t *row) {
    struct span type = json_get_span(row, "type");
    SCOPED(json) json_t *body = NULL;
    struct err ignored;

    if (json_parse(json_get_span(row, "body"), &body, &ignored) < 0) {
        return NULL;
    }
    if (span_is(type, ENTRY_MESSAGE)) {
        return restore_message(gallery, body) ? json_pack("[O]", body) : NULL;
    }
    if (span_is(type, ENTRY_REWIND)) {
        return json_is_integer(body) ? json_array() : NULL;
    }
    bool is_sound = span_is(type, ENTRY_COMPACTION) && json_is_array(body);
    for (size_t i = 0; i < json_array_size(body); i++) {
        is_sound &= restore_message(gallery, json_array_get(body, i));
    }
    return is_sound ? json_take(&body) : NULL;
}

static int blame_entry(const struct store *store, const json_t *row, struct err *e) {
    const char *id = json_get_text(row, "conversation");

    return err_set(e, STORE_FAILED,
                   "entry %" PRIu64 " of conversation %s in %s is damaged. `hutch session export "
                   "%s` prints the others, which a new conversation can be given",
                   json_get_count(row, "number"), id, store->db.path, id);
}

static json_t *describe_run(const json_t *row, const char *status_if_none) {
    const char *status = json_get_text(row, "status");
    json_t *tools = NULL;
    struct err ignored;

    json_parse(json_get_span(row, "tools"), &tools, &ignored);
    /* clang-format off */
    return json_pack("{s:I, s:s, s:O?, s:s, s:O?, s:s, s:s, s:o, s:s, s:s, s:o?}",
        "number", (json_int_t)json_get_count(row, "number"),
        "started", json_get_text(row, "started"),
        "ended", json_object_get(row, "ended"),
        "status", *status ? status : status_if_none,
        "error", json_object_get(row, "error"),
        "project", json_get_text(row, "project"),
        "model", json_get_text(row, "model"),
        "sandbox", catalog_sandbox(row),
        "hutch_version", json_get_text(row, "hutch_version"),
        "system_prompt", json_get_text(row, "system_prompt"),
        "tools", tools);
    /* clang-format on */
}

static json_t *describe_entry(const json_t *row, json_t *messages) {
    const char *type = messages ? json_get_text(row, "type") : ENTRY_DAMAGED;
    bool is_one = strcmp(type, ENTRY_MESSAGE) == 0;

    /* clang-format off */
    return json_pack("{s:I, s:I, s:s, s:s, s:O*, s:O*, s:O*, s:o*, s:o*}",
        "number", (json_int_t)json_get_count(row, "number"),
        "run", (json_int_t)json_get_count(row, "run"),
        "time", json_get_text(row, "time"),
        "type", type,
        "message", is_one ? json_array_get(messages, 0) : NULL,
        "messages", strcmp(type, ENTRY_COMPACTION) == 0 ? messages : NULL,
        "remains", messages ? NULL : json_object_get(row, "body"),
        "usage", json_get_count(row, "requests") > 0 ? catalog_usage(row) : NULL,
        "rewound", json_get_count(row, "is_rewound") ? json_true() : NULL);
    /* clang-format on */
}

static int read_runs(struct store *store, json_t *chronicle, struct err *e) {
    static const char select[] =
        "SELECT *, " CATALOG_TIME("started_ms") " AS started, " CATALOG_TIME(
            "ended_ms") " AS ended FROM run WHERE conversation = ?1 ORDER BY number";
    SCOPED(json) json_t *rows = json_array();
    json_t *runs = json_array();

    int r =
        database_run(&store->db, SQL(select, SQL_TEXT(json_get_text(chronicle, "id"))), rows, e);
    for (size_t i = 0, count = json_array_size(rows); i < count; i++) {
        const char *unended = i + 1 < count ? CATALOG_KILLED : json_get_text(chronicle, "status");
        json_array_append_new(runs, describe_run(json_array_get(rows, i), unended));
    }
    json_object_set_new(chronicle, "runs", runs);
    return r;
}

static int read_entries(struct store *store, json_t *chronicle, struct err *e) {
    static const char select[] =
        WITH_REWINDS "SELECT *, " IS_REWOUND " AS is_rewound, " CATALOG_TIME(
            "time_ms") " AS time FROM entry WHERE conversation = ?1 ORDER BY number";
    SCOPED(json) json_t *rows = json_array();
    SCOPED(gallery) struct gallery gallery = {store, json_get_text(chronicle, "id")};
    json_t *entries = json_array();

    int r = database_run(&store->db, SQL(select, SQL_TEXT(gallery.id)), rows, e);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        SCOPED(json) json_t *messages = parse_body(&gallery, row);
        if (!messages && r == 0) {
            r = blame_entry(store, row, e);
        }
        json_array_append_new(entries, describe_entry(row, messages));
        json_object_clear(row); /* or a long conversation would be in memory twice */
    }
    json_object_set_new(chronicle, "entries", entries);
    return r;
}

/* Entries come first, so that each has its run though the conversation goes on meanwhile. */
int chronicle_read(struct store *store, json_t *summary, struct err *e) {
    struct err later;

    int r = read_entries(store, summary, e);
    return read_runs(store, summary, r < 0 ? &later : e) < 0 ? e->code : r;
}

int chronicle_replay(struct store *store, const char *id, const char *model,
                     void (*take)(void *context, struct message *message), void *context,
                     struct err *e) {
    static const char select[] = WITH_REWINDS
        "SELECT entry.conversation, entry.number, type, body, model IS ?2 AS is_same_model"
        " FROM entry LEFT JOIN run ON run.conversation = ?1 AND run.number = entry.run"
        " WHERE entry.conversation = ?1 AND entry.number >= (SELECT coalesce(max(number), 0)"
        "  FROM entry INDEXED BY compaction WHERE conversation = ?1 AND type = 'compaction'"
        "  AND NOT " IS_REWOUND ") AND NOT " IS_REWOUND " ORDER BY entry.number";
    SCOPED(json) json_t *rows = json_array();
    SCOPED(gallery) struct gallery gallery = {store, id};

    if (database_run(&store->db, SQL(select, SQL_TEXT(id), SQL_TEXT(model)), rows, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        SCOPED(json) json_t *messages = parse_body(&gallery, row);
        if (!messages) {
            return blame_entry(store, row, e);
        }
        for (size_t j = 0; j < json_array_size(messages); j++) {
            json_t *stored = json_array_get(messages, j);
            struct message message;
            if (!json_get_count(row, "is_same_model")) {
                json_object_del(stored, "echo");
            }
            if (message_from_json(stored, &message, e) < 0) {
                return blame_entry(store, row, e);
            }
            take(context, &message);
        }
    }
    return 0;
}

const json_t *chronicle_run_of(const json_t *chronicle, const json_t *entry) {
    return json_array_get(json_object_get(chronicle, "runs"), json_get_count(entry, "run") - 1);
}

bool chronicle_stands(const json_t *entry) {
    return !json_is_true(json_object_get(entry, "rewound"));
}

bool chronicle_is_survey(const json_t *message) {
    return span_is(json_get_span(message, "mark"), "survey");
}

const json_t *chronicle_summary_of(const json_t *entry) {
    const json_t *messages = json_object_get(entry, "messages");

    for (size_t i = 0; i < json_array_size(messages); i++) {
        if (span_is(json_get_span(json_array_get(messages, i), "mark"), "summary")) {
            return json_array_get(messages, i);
        }
    }
    return NULL;
}
