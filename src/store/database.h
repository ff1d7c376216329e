/*
 * database.h - one connection to SQLite, for one thread at a time. Values go in as parameters, rows
 * come out as JSON objects, and each failure names the file, the cause and the fix.
 *
 * The file may be damaged in any way, so nothing in a row is sure to have the type it was given.
 */
#pragma once

#include "base/cancel.h"
#include "base/json.h"
#include "base/notice.h"

/* The code of every failure that lies with the file, and not with what was asked of it. */
#define STORE_FAILED (-EIO)

#define DATABASE_STATEMENTS_MAX 32

struct database {
    char *path;
    struct sqlite3 *handle;
    const struct cancel *cancel;     /* shortens a wait for another writer; may be NULL */
    const struct notifier *notifier; /* hears once of a long wait; may be NULL */
    int64_t waiting_since_ms;
    int result; /* SQLite's code for the last failure */
    struct {
        const char *sql;
        struct sqlite3_stmt *statement;
    } prepared[DATABASE_STATEMENTS_MAX];
};

struct sql_value {
    const char *text; /* NULL for SQL's NULL */
    bool is_number;
    int64_t number;
};

struct sql {
    const char *text; /* a literal: it is prepared once, and known again by its address */
    const struct sql_value *values;
    size_t count;
};

#define SQL_TEXT(value) ((struct sql_value){.text = (value)})
#define SQL_NUMBER(value) ((struct sql_value){.is_number = true, .number = (int64_t)(value)})
#define SQL_PLAIN(text) ((struct sql){(text)})
#define SQL(text, ...)                                       \
    ((struct sql){(text), (struct sql_value[]){__VA_ARGS__}, \
                  COUNT(((struct sql_value[]){__VA_ARGS__}))})

/* Opens `db->path`, which is absolute. A frozen file is only read, with no locks and no side files,
 * so nobody may be writing to it. */
int database_open(struct database *db, bool is_frozen, struct err *e);

/* Keeps the path. */
void database_close(struct database *db);

/* Has readers and a writer not wait for each other. It is a lasting property of the file. */
int database_use_log(struct database *db, struct err *e);

/* Whether the log holds changes that the file itself may lack. */
bool database_has_log(const struct database *db);

/* The file is not ours to change: closing will not move the log into it. */
void database_spare(struct database *db);

/* Statements with no values and no rows. */
int database_script(struct database *db, const char *script, struct err *e);

/* Adds each row to `rows`, which may be NULL. Those that came before a failure stay there. */
int database_run(struct database *db, struct sql sql, json_t *rows, struct err *e);

/* The first row, or NULL if there is none. */
int database_get(struct database *db, struct sql sql, json_t **row, struct err *e);

/* Runs `work` as one transaction, once other writers have finished. */
int database_write(struct database *db, int (*work)(void *context, struct err *e), void *context,
                   struct err *e);

/* The failure that an errno stands for, in `path`. */
int database_blame(const char *path, int number, struct err *e);
