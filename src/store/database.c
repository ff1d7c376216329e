#include "store/database.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "core/mem.h"
#include "store/sqlite.h"

/* Long enough for another process to rewrite a store of some gigabytes. */
#define PATIENCE_MS 60000

#define SILENCE_MS 1000

/* A run that is stopped still has its last messages to store. */
#define CANCELLED_PATIENCE_MS 1000

#define ELSEWHERE "set HUTCH_HOME to another folder, or pass --no-store"

int database_blame(const char *path, int number, struct err *e) {
    bool is_full = number == ENOSPC || number == EDQUOT;
    bool is_barred = number == EACCES || number == EPERM || number == EROFS;

    return err_set(e, STORE_FAILED, "cannot keep conversations in %s: %s. %s, " ELSEWHERE, path,
                   strerror(number),
                   is_full     ? "Free some space on that disk"
                   : is_barred ? "Make it and its folder writable for you"
                               : "Check that path and its disk");
}

/* SQLite says "read-only" or "cannot open", and has by then lost the errno that says why. */
static int find_obstacle(const struct database *db, int otherwise) {
    SCOPED(mem) char *folder = xmemdup(db->path, (size_t)(strrchr(db->path, '/') - db->path));

    if (access(folder, W_OK) < 0 || (access(db->path, R_OK | W_OK) < 0 && errno != ENOENT)) {
        return errno;
    }
    return otherwise ? otherwise : EACCES;
}

static int fail(struct database *db, int result, struct err *e) {
    int number = sqlite.sqlite3_system_errno(db->handle);

    switch (db->result = result) {
    case SQLITE_FULL:
        return database_blame(db->path, ENOSPC, e);
    case SQLITE_IOERR:
        return database_blame(db->path, number ? number : EIO, e);
    case SQLITE_CANTOPEN:
    case SQLITE_READONLY:
        return database_blame(db->path, find_obstacle(db, result == SQLITE_CANTOPEN ? number : 0),
                              e);
    case SQLITE_BUSY:
        return err_set(e, STORE_FAILED,
                       "%s is locked by another program. End or resume that one, " ELSEWHERE,
                       db->path);
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_ERROR: /* our statements are right, so the tables are not */
        err_set(e, STORE_FAILED,
                "%s is damaged (%s), and is left as it is. Move its folder aside to start anew, or "
                "pass --no-store; sqlite3's .recover may save what it holds",
                db->path, sqlite.sqlite3_errmsg(db->handle));
        database_spare(db);
        return e->code;
    default:
        return err_set(e, STORE_FAILED, "cannot use %s: %s. Try again, " ELSEWHERE, db->path,
                       sqlite.sqlite3_errmsg(db->handle));
    }
}

/* Writes are short, and SQLite's own waits grow so long that one of many writers would starve. */
static int wait_for_turn(void *context, int attempts) {
    struct database *db = context;
    struct err ignored;

    if (attempts == 0) {
        db->waiting_since_ms = clock_now_ms();
    }
    bool is_cancelled = cancel_check(db->cancel, &ignored) < 0;
    if (clock_now_ms() - db->waiting_since_ms >
        (is_cancelled ? CANCELLED_PATIENCE_MS : PATIENCE_MS)) {
        return false;
    }
    if (db->notifier && clock_now_ms() - db->waiting_since_ms > SILENCE_MS) {
        notify(db->notifier, NOTICE_INFO,
               "waiting up to %d s for another program that has locked %s", PATIENCE_MS / 1000,
               db->path);
        db->notifier = NULL;
    }
    usleep(100 * (unsigned)MIN(1 + attempts, 50));
    return true;
}

int database_open(struct database *db, bool is_frozen, struct err *e) {
    SCOPED(buf) struct buf uri = BUF_INIT(3 * strlen(db->path) + 32);
    int flags = is_frozen ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;

    if (sqlite_load(e) < 0) {
        return err_set(e, STORE_FAILED, "cannot keep conversations: %s, or pass --no-store",
                       e->msg);
    }
    buf_add_text(&uri, "file:");
    text_add_url_encoded(&uri, db->path);
    buf_add_text(&uri, is_frozen ? "?immutable=1" : "");
    int result = sqlite.sqlite3_open_v2(uri.ptr, &db->handle,
                                        flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL);
    if (result != SQLITE_OK) {
        return fail(db, result, e);
    }
    sqlite.sqlite3_busy_handler(db->handle, wait_for_turn, db);
    return 0;
}

void database_close(struct database *db) {
    for (size_t i = 0; i < COUNT(db->prepared) && db->prepared[i].sql; i++) {
        sqlite.sqlite3_finalize(db->prepared[i].statement);
    }
    if (db->handle) {
        sqlite.sqlite3_close(db->handle);
    }
    *db = (struct database){db->path, .cancel = db->cancel, .notifier = db->notifier};
}

/* When several make this change at once, SQLite turns some away without asking them to wait. */
int database_use_log(struct database *db, struct err *e) {
    struct database waiter = {.cancel = db->cancel};
    int r, attempts = 0;

    do {
        r = database_script(db, "PRAGMA journal_mode = WAL", e);
    } while (r < 0 && db->result == SQLITE_BUSY && wait_for_turn(&waiter, attempts++));
    return r;
}

bool database_has_log(const struct database *db) {
    SCOPED(mem) char *log = xasprintf("%s-wal", db->path);
    struct stat st;

    return stat(log, &st) == 0 && st.st_size > 0;
}

/* An empty log came of our own look, and closing takes it away again. */
void database_spare(struct database *db) {
    if (database_has_log(db)) {
        sqlite.sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    }
}

int database_script(struct database *db, const char *script, struct err *e) {
    int result = sqlite.sqlite3_exec(db->handle, script, NULL, NULL, NULL);

    return result == SQLITE_OK ? 0 : fail(db, result, e);
}

static int prepare(struct database *db, struct sql sql, sqlite3_stmt **out) {
    size_t slot = 0;

    while (db->prepared[slot].sql && db->prepared[slot].sql != sql.text) {
        slot++;
        assert(slot < COUNT(db->prepared));
    }
    sqlite3_stmt **statement = &db->prepared[slot].statement;
    int result = *statement ? SQLITE_OK
                            : sqlite.sqlite3_prepare_v2(db->handle, sql.text, -1, statement, NULL);

    db->prepared[slot].sql = *statement ? sql.text : NULL;
    for (int i = 0; i < (int)sql.count && result == SQLITE_OK; i++) {
        const struct sql_value *value = &sql.values[i];
        result = value->is_number
                     ? sqlite.sqlite3_bind_int64(*statement, i + 1, value->number)
                     : sqlite.sqlite3_bind_text(*statement, i + 1, value->text, -1, SQLITE_STATIC);
    }
    *out = *statement;
    return result;
}

static json_t *read_column(sqlite3_stmt *statement, int column) {
    int type = sqlite.sqlite3_column_type(statement, column);

    if (type == SQLITE_INTEGER) {
        return json_integer(sqlite.sqlite3_column_int64(statement, column));
    }
    const char *text = (const char *)sqlite.sqlite3_column_text(statement, column);
    size_t len = (size_t)sqlite.sqlite3_column_bytes(statement, column);
    return text ? json_text((struct span){text, len}) : json_null();
}

static json_t *read_row(sqlite3_stmt *statement) {
    json_t *row = json_object();

    for (int i = 0; i < sqlite.sqlite3_column_count(statement); i++) {
        json_object_set_new(row, sqlite.sqlite3_column_name(statement, i),
                            read_column(statement, i));
    }
    return row;
}

int database_run(struct database *db, struct sql sql, json_t *rows, struct err *e) {
    sqlite3_stmt *statement;
    int result = prepare(db, sql, &statement);

    while (result == SQLITE_OK || result == SQLITE_ROW) {
        result = sqlite.sqlite3_step(statement);
        if (result == SQLITE_ROW && rows) {
            json_array_append_new(rows, read_row(statement));
        }
    }
    int r = result == SQLITE_DONE ? 0 : fail(db, result, e);
    if (statement) {
        sqlite.sqlite3_reset(statement);
        sqlite.sqlite3_clear_bindings(statement);
    }
    return r;
}

int database_get(struct database *db, struct sql sql, json_t **row, struct err *e) {
    SCOPED(json) json_t *rows = json_array();

    if (database_run(db, sql, rows, e) < 0) {
        return e->code;
    }
    *row = json_incref(json_array_get(rows, 0));
    return 0;
}

int database_write(struct database *db, int (*work)(void *context, struct err *e), void *context,
                   struct err *e) {
    if (database_run(db, SQL_PLAIN("BEGIN IMMEDIATE"), NULL, e) == 0 && work(context, e) == 0 &&
        database_run(db, SQL_PLAIN("COMMIT"), NULL, e) == 0) {
        return 0;
    }
    if (!sqlite.sqlite3_get_autocommit(db->handle)) {
        sqlite.sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
    }
    return e->code;
}
