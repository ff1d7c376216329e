#include "base/library.h"

#include <dlfcn.h>

int library_load(const char *file, const char *package, const struct library_symbol *symbols,
                 size_t count, struct err *e) {
    void *library = dlopen(file, RTLD_LAZY | RTLD_NODELETE);

    for (size_t i = 0; library && i < count; i++) {
        void *function = dlsym(library, symbols[i].name);
        if (!function) {
            return err_set(e, -ELIBBAD, "%s is too old: it lacks %s", file, symbols[i].name);
        }
        memcpy(symbols[i].function_variable, &function, sizeof function);
    }
    return library ? 0 : err_set(e, -ELIBACC, "%s. Install %s", dlerror(), package);
}

int library_once(struct library_once *once, void (*load)(struct err *failure), struct err *e) {
    static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&once->lock);
    if (!once->is_tried) {
        once->is_tried = true;
        pthread_mutex_lock(&one_at_a_time);
        load(&once->failure);
        pthread_mutex_unlock(&one_at_a_time);
    }
    pthread_mutex_unlock(&once->lock);
    if (once->failure.code < 0) {
        *e = once->failure;
    }
    return once->failure.code;
}
