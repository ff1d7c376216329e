/*
 * library.h - load a shared library when it is first needed.
 *
 * Linking libcurl alone would add more to every start than a native sandbox takes to set up.
 */
#pragma once

#include <pthread.h>

#include "core/err.h"

struct library_symbol {
    const char *name;
    void *function_variable;
};

/* Describe a library once, as a list macro that applies its argument to each function's name. These
 * turn that list into the members of a struct, and into the symbols of such a struct. */
#define LIBRARY_MEMBER(name) __typeof__(name) *(name);
#define LIBRARY_SYMBOL(table, name) {#name, &(table).name},

/* The library stays loaded. `package` is what to install if it is missing. */
int library_load(const char *file, const char *package, const struct library_symbol *symbols,
                 size_t count, struct err *e);

/* How a load went. It is static, and starts as LIBRARY_ONCE_INIT. */
struct library_once {
    pthread_mutex_t lock;
    bool is_tried;
    struct err failure;
};

#define LIBRARY_ONCE_INIT \
    { PTHREAD_MUTEX_INITIALIZER }

/* Calls `load` the first time only. Every caller, on any thread, gets that call's outcome.
 * No two loads overlap, since libraries start others that they share; so none may call this. */
int library_once(struct library_once *once, void (*load)(struct err *failure), struct err *e);
