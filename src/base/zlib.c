#include "base/zlib.h"

struct zlib zlib;

static void load(struct err *failure) {
#define SYMBOL(name) LIBRARY_SYMBOL(zlib, name)
    static const struct library_symbol symbols[] = {ZLIB_FUNCTIONS(SYMBOL)};

    library_load("libz.so.1", "zlib1g", symbols, COUNT(symbols), failure);
}

int zlib_load(struct err *e) {
    static struct library_once once = LIBRARY_ONCE_INIT;

    return library_once(&once, load, e);
}
