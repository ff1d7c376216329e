#include "snapshot/libgit2.h"

struct libgit2 libgit2;

static void load(struct err *failure) {
#define SYMBOL(name) LIBRARY_SYMBOL(libgit2, name)
    static const struct library_symbol symbols[] = {LIBGIT2_FUNCTIONS(SYMBOL)};

    if (library_load("libgit2.so." LIBGIT2_SOVERSION, "libgit2-" LIBGIT2_SOVERSION, symbols,
                     COUNT(symbols), failure) == 0 &&
        libgit2.git_libgit2_init() < 0) {
        err_set(failure, -ELIBBAD, "libgit2 failed to start. Reinstall it");
    }
}

int libgit2_load(struct err *e) {
    static struct library_once once = LIBRARY_ONCE_INIT;

    return library_once(&once, load, e);
}
