#include "session/logbook.h"

#include "core/mem.h"

void logbook_drop(struct logbook *logbook) {
    for (size_t i = 0; i < logbook->count; i++) {
        free(logbook->entries[i].host);
    }
    free(logbook->entries);
    strv_drop(&logbook->rules);
}

static bool has(const struct logbook *logbook, const struct gate_record *record) {
    for (size_t i = 0; i < logbook->count; i++) {
        const struct logbook_entry *entry = &logbook->entries[i];
        if (entry->port == record->port && entry->outcome == record->outcome &&
            strcmp(entry->host, record->host) == 0) {
            return true;
        }
    }
    return false;
}

static void tell(void *context, const struct gate_record *record) {
    struct logbook *logbook = context;

    if (record->outcome == GATE_RULED) {
        strv_add(&logbook->rules, record->cure);
        return;
    }
    if (logbook->count == LOGBOOK_TARGETS_MAX || has(logbook, record)) {
        return;
    }
    logbook->entries = xgrow(logbook->entries, logbook->count, sizeof *logbook->entries);
    logbook->entries[logbook->count++] =
        (struct logbook_entry){xstrdup(record->host), record->port, record->outcome};
    logbook->front.tell(logbook->front.context, record);
}

static int ask(void *context, const char *target, const struct cancel *cancel, struct err *e) {
    struct logbook *logbook = context;

    int answer = logbook->front.ask(logbook->front.context, target, cancel, e);
    if (answer == GATE_ALWAYS || answer == GATE_NEVER) {
        strv_push(&logbook->rules, xasprintf("%s%s", answer == GATE_NEVER ? "!" : "", target));
    }
    return answer;
}

struct observer logbook_observer(struct logbook *logbook) {
    return (struct observer){tell, logbook->front.ask ? ask : NULL, logbook};
}
