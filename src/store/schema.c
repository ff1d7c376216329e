#include "store/schema.h"

#include "core/mem.h"

#define APPLICATION_ID 0x48555443 /* "HUTC" */

/*
 * Each step leads from one version to the next. A released step is never edited: add another, and a
 * fixture in tests/e2e/stores/. A step only adds, since an older hutch may be running meanwhile.
 *
 * Times are milliseconds since 1970. Runs and entries are numbered from 1 in each conversation, and
 * keep their numbers, so other tables can point at a moment in it. scribe.h has the types of entry.
 */
static const char *const steps[] = {
    /* All that a list shows is here, so damage elsewhere does not hide a conversation. */
    "CREATE TABLE conversation (\n"
    "    id TEXT NOT NULL PRIMARY KEY,\n"
    "    title TEXT NOT NULL,\n"
    "    created_ms INTEGER NOT NULL,\n"
    "    updated_ms INTEGER NOT NULL,\n"
    "    project TEXT NOT NULL, -- this and the next four are those of its latest run\n"
    "    model TEXT NOT NULL,\n"
    "    runtime TEXT NOT NULL,\n"
    "    image TEXT NOT NULL,\n"
    "    status TEXT,\n"
    "    messages INTEGER NOT NULL DEFAULT 0, -- this and the rest are sums over its entries\n"
    "    requests INTEGER NOT NULL DEFAULT 0,\n"
    "    request_tokens INTEGER NOT NULL DEFAULT 0,\n"
    "    response_tokens INTEGER NOT NULL DEFAULT 0,\n"
    "    cached_tokens INTEGER NOT NULL DEFAULT 0\n"
    ");\n"
    "CREATE INDEX conversation_by_project ON conversation (project);\n"

    /* From a start or a resume to the end of that process's part in it. */
    "CREATE TABLE run (\n"
    "    conversation TEXT NOT NULL REFERENCES conversation ON DELETE CASCADE,\n"
    "    number INTEGER NOT NULL,\n"
    "    started_ms INTEGER NOT NULL,\n"
    "    ended_ms INTEGER, -- this and the next two are NULL while a prompt is worked on\n"
    "    status TEXT,\n"
    "    error TEXT,\n"
    "    project TEXT NOT NULL,\n"
    "    model TEXT NOT NULL,\n"
    "    runtime TEXT NOT NULL,\n"
    "    image TEXT NOT NULL,\n"
    "    hutch_version TEXT NOT NULL,\n"
    "    system_prompt TEXT NOT NULL,\n"
    "    tools TEXT NOT NULL, -- JSON\n"
    "    PRIMARY KEY (conversation, number)\n"
    ");\n"

    "CREATE TABLE entry (\n"
    "    conversation TEXT NOT NULL REFERENCES conversation ON DELETE CASCADE,\n"
    "    number INTEGER NOT NULL,\n"
    "    run INTEGER NOT NULL,\n"
    "    time_ms INTEGER NOT NULL,\n"
    "    type TEXT NOT NULL, -- 'message' or 'compaction'\n"
    "    requests INTEGER NOT NULL,\n"
    "    request_tokens INTEGER NOT NULL,\n"
    "    response_tokens INTEGER NOT NULL,\n"
    "    cached_tokens INTEGER NOT NULL,\n"
    "    body TEXT NOT NULL, -- JSON: a message, or the messages that stand for all before\n"
    "    PRIMARY KEY (conversation, number)\n"
    ");\n"
    "CREATE INDEX compaction ON entry (conversation, number) WHERE type = 'compaction';\n"

    /* See gallery.h. */
    "CREATE TABLE image (\n"
    "    number INTEGER PRIMARY KEY,\n"
    "    conversation TEXT NOT NULL REFERENCES conversation ON DELETE CASCADE,\n"
    "    hash INTEGER NOT NULL,\n"
    "    data TEXT NOT NULL -- base64\n"
    ");\n"
    "CREATE INDEX image_by_hash ON image (conversation, hash);\n",
};

/* In one statement, so that all three are from the same moment. */
static int read_version(struct database *db, size_t *version, struct err *e) {
    SCOPED(json) json_t *row = NULL;

    if (database_get(db,
                     SQL_PLAIN("SELECT application_id, user_version,"
                               " (SELECT count(*) FROM sqlite_master) AS objects"
                               " FROM pragma_application_id, pragma_user_version"),
                     &row, e) < 0) {
        return e->code;
    }
    uint64_t id = json_get_count(row, "application_id");
    *version = json_get_count(row, "user_version");
    bool is_empty = id == 0 && *version == 0 && json_get_count(row, "objects") == 0;
    if (is_empty || (id == APPLICATION_ID && *version <= COUNT(steps))) {
        return 0;
    }
    database_spare(db);
    if (id != APPLICATION_ID) {
        return err_set(e, STORE_FAILED,
                       "%s is another program's database. Move it aside, or pass --no-store",
                       db->path);
    }
    return err_set(e, STORE_FAILED,
                   "%s is from a newer hutch: it has version %zu, and this one reads up to %zu. "
                   "Upgrade hutch, or pass --no-store",
                   db->path, *version, COUNT(steps));
}

/* Another process may have done it while this one waited. */
static int migrate(void *db, struct err *e) {
    size_t version = 0;

    if (read_version(db, &version, e) < 0) {
        return e->code;
    }
    for (; version < COUNT(steps); version++) {
        SCOPED(mem)
        char *script = xasprintf("%s PRAGMA application_id = %d; PRAGMA user_version = %zu",
                                 steps[version], APPLICATION_ID, version + 1);
        if (database_script(db, script, e) < 0) {
            return e->code;
        }
    }
    return 0;
}

int schema_ensure(struct database *db, struct err *e) {
    /* With a log, NORMAL loses nothing to a killed process, and spares each commit a sync. */
    static const char habits[] = "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;"
                                 "PRAGMA secure_delete = ON; PRAGMA cache_size = -512;"
                                 "PRAGMA journal_size_limit = 8388608";
    size_t version = 0;

    if (read_version(db, &version, e) < 0 || database_script(db, habits, e) < 0 ||
        database_use_log(db, e) < 0) {
        return e->code;
    }
    return version < COUNT(steps) ? database_write(db, migrate, db, e) : 0;
}
