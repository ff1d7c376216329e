#include "agent/event.h"

#include <pthread.h>

/* A sandbox's notices arrive on whichever thread is using it, and all sinks share the terminal. */
void event_emit(const struct event_sink *sink, const struct event *event) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&lock);
    sink->emit(sink->context, event);
    pthread_mutex_unlock(&lock);
}
