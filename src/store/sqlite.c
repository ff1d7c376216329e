#include "store/sqlite.h"

#include <pthread.h>

struct sqlite sqlite;

/* Written once, by load(). */
static struct err failure;

static void load(void) {
#define SYMBOL(name) LIBRARY_SYMBOL(sqlite, name)
    static const struct library_symbol symbols[] = {SQLITE_FUNCTIONS(SYMBOL)};

    library_load("libsqlite3.so.0", "libsqlite3-0", symbols, COUNT(symbols), &failure);
}

int sqlite_load(struct err *e) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load);
    if (failure.code < 0) {
        *e = failure;
    }
    return failure.code;
}
