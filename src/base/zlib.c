#include "base/zlib.h"

#include <pthread.h>

struct zlib zlib;

/* Written once, by load(). */
static struct err failure;

static void load(void) {
#define SYMBOL(name) LIBRARY_SYMBOL(zlib, name)
    static const struct library_symbol symbols[] = {ZLIB_FUNCTIONS(SYMBOL)};

    library_load("libz.so.1", "zlib1g", symbols, COUNT(symbols), &failure);
}

int zlib_load(struct err *e) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load);
    if (failure.code < 0) {
        *e = failure;
    }
    return failure.code;
}
