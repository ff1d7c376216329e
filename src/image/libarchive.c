#include "image/libarchive.h"

#include <pthread.h>

struct libarchive libarchive;

/* Written once, by load(). */
static struct err failure;

static void load(void) {
#define SYMBOL(name) LIBRARY_SYMBOL(libarchive, name)
    static const struct library_symbol symbols[] = {LIBARCHIVE_FUNCTIONS(SYMBOL)};

    library_load("libarchive.so.13", "libarchive13", symbols, COUNT(symbols), &failure);
}

int libarchive_load(struct err *e) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load);
    if (failure.code < 0) {
        *e = failure;
    }
    return failure.code;
}
