#include "image/libarchive.h"

struct libarchive libarchive;

static void load(struct err *failure) {
#define SYMBOL(name) LIBRARY_SYMBOL(libarchive, name)
    static const struct library_symbol symbols[] = {LIBARCHIVE_FUNCTIONS(SYMBOL)};

    library_load("libarchive.so.13", "libarchive13", symbols, COUNT(symbols), failure);
}

int libarchive_load(struct err *e) {
    static struct library_once once = LIBRARY_ONCE_INIT;

    return library_once(&once, load, e);
}
