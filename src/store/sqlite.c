#include "store/sqlite.h"

struct sqlite sqlite;

static void load(struct err *failure) {
#define SYMBOL(name) LIBRARY_SYMBOL(sqlite, name)
    static const struct library_symbol symbols[] = {SQLITE_FUNCTIONS(SYMBOL)};

    library_load("libsqlite3.so.0", "libsqlite3-0", symbols, COUNT(symbols), failure);
}

int sqlite_load(struct err *e) {
    static struct library_once once = LIBRARY_ONCE_INIT;

    return library_once(&once, load, e);
}
