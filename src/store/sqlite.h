/*
 * sqlite.h - SQLite's functions, loaded on first use: sqlite.sqlite3_step(statement).
 */
#pragma once

#include <sqlite3.h>

#include "base/library.h"

/* clang-format off */
#define SQLITE_FUNCTIONS(X) \
    X(sqlite3_bind_int64) X(sqlite3_bind_text) X(sqlite3_busy_handler) X(sqlite3_clear_bindings) \
    X(sqlite3_close) X(sqlite3_column_bytes) X(sqlite3_column_count) X(sqlite3_column_int64) \
    X(sqlite3_column_name) X(sqlite3_column_text) X(sqlite3_column_type) X(sqlite3_db_config) \
    X(sqlite3_errmsg) X(sqlite3_exec) X(sqlite3_finalize) X(sqlite3_get_autocommit) \
    X(sqlite3_open_v2) X(sqlite3_prepare_v2) X(sqlite3_reset) X(sqlite3_step) \
    X(sqlite3_system_errno)
/* clang-format on */

struct sqlite {
    SQLITE_FUNCTIONS(LIBRARY_MEMBER)
};

/* Written once, by sqlite_load(). */
extern struct sqlite sqlite;

/* From any thread, any number of times. */
int sqlite_load(struct err *e);
